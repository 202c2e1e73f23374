// Calls `echo` by each path in turn, and prints each round's mean time for a call, as JSON.
// Arguments: the number of rounds, the seconds in each, and the server's command.
import { spawn } from "node:child_process";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [rounds, seconds] = process.argv.slice(2, 4).map(Number);
const server = process.argv.slice(4).join(" ");

async function connect(command, ...args) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport({ command, args }));
  return client;
}

async function microseconds(client) {
  const began = performance.now();
  let calls = 0;
  while (performance.now() - began < seconds * 1000) {
    const message = `hello ${calls++}`;
    const result = await client.callTool({ name: "echo", arguments: { message } });
    if (!result.content[0].text.endsWith(message)) throw new Error(JSON.stringify(result));
  }
  return ((performance.now() - began) * 1000) / calls;
}

spawn("socat", ["TCP-LISTEN:7000,bind=127.0.0.1,nodelay", `EXEC:${server},pipes`], { stdio: "ignore" });
const clients = {
  "byte relay": await connect("socat", "-", "TCP:127.0.0.1:7000,nodelay,retry=50,interval=0.1"),
  broker: await connect("sandbox-mcp", "everything"),
};
const samples = { "byte relay": [], broker: [] };
// The first round only warms the compilers up.
for (let round = 0; round <= rounds; round++) {
  for (const [name, client] of Object.entries(clients)) {
    const sample = await microseconds(client);
    if (round > 0) samples[name].push(sample);
  }
}
console.log(JSON.stringify(samples));
process.exit(0);
