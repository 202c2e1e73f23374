// Drives `mcp serve` with an official client, and prints what it saw: node THIS sdk|legacy|auto|pinned COMMAND...
const [mode, command, ...args] = process.argv.slice(2);
const isOld = mode === "sdk";
const { Client } = require(isOld ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = require(
  isOld ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio");

async function main() {
  const negotiation = { versionNegotiation: { mode: mode === "pinned" ? { pin: "2026-07-28" } : mode } };
  const client = new Client({ name: "test", version: "1" }, isOld ? {} : negotiation);
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));

  // Once it has the list, a client checks each result against the tool's output schema.
  const { tools } = await client.listTools();
  const call = (name, input, options) => isOld
    ? client.callTool({ name, arguments: input }, undefined, options)
    : client.callTool({ name, arguments: input }, options);
  const sleepers = async () =>
    (await call("run_command", { command: "cat /proc/[0-9]*/cmdline" })).structuredContent.stdout.includes("\u0000715");

  await call("write_file", { path: "src/sum.py", content: "print(sum(map(int, input().split())), 'é')" });
  const ran = await call("run_command", { command: "python3 sum.py", cwd: "src", stdin: "20 22" });
  const read = await call("read_file", { path: "src/sum.py", length: 5 });
  const listed = await call("list_files", {});
  const missing = await call("read_file", { path: "nothing" });
  const flood = "head -c 999999 /dev/zero | tee /dev/stderr";
  const largest = await call("run_command", { command: flood, max_output_bytes: 262144 });

  const cancel = new AbortController();
  const cancelled = call("run_command", { command: "sleep", args: ["715"] }, { signal: cancel.signal })
    .catch(() => true);
  while (!(await sleepers()));
  cancel.abort();
  while (await sleepers());

  console.log(JSON.stringify({
    version: client.getNegotiatedProtocolVersion?.() ?? null,
    server: client.getServerVersion()?.name,
    tools: tools.map((tool) => tool.name),
    ran: ran.content[0].text,
    read: read.structuredContent,
    listed: listed.structuredContent.entries.map((entry) => [entry.name, entry.type]),
    missing: missing.isError,
    truncated: largest.structuredContent.truncated,
    cancelled: await cancelled,
  }));
  await client.close();
}

main();
