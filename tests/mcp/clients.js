// Uses server-everything and server-filesystem through the broker, with an official client, and prints what it saw.
// Usage: clients.js 1|2 http|stdio
const [major, transportName] = process.argv.slice(2);
const old = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
const sdk = major === "1" ?
  {...old("client/index"), ...old("client/streamableHttp"), ...old("client/stdio"), ...old("types")} :
  {...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio")};

async function connect(server, capabilities = {}) {
  const client = new sdk.Client({name: "test", version: "1"}, {capabilities, versionNegotiation: {mode: "auto"}});
  const on = (schema, method, result) => client.setRequestHandler(major === "1" ? sdk[schema] : method, () => result);
  if (capabilities.sampling) {
    on(
      "CreateMessageRequestSchema", "sampling/createMessage",
      {model: "m", role: "assistant", content: {type: "text", text: "sampled"}});
    on("ElicitRequestSchema", "elicitation/create", {action: "accept", content: {name: "Elicited"}});
    on("ListRootsRequestSchema", "roots/list", {roots: [{uri: "file:///workspace/rooted"}]});
  }
  await client.connect(
    transportName === "http" ?
      new sdk.StreamableHTTPClientTransport(new URL(`${process.env.SANDBOX_MCP_URL}/${server}`)) :
      new sdk.StdioClientTransport({command: "sandbox-mcp", args: [server]}));
  return client;
}

/** The text of a result, or of the error that the client raises. */
async function call(client, name, args, options) {
  try {
    const result = await client.callTool({name, arguments: args}, ...(major === "1" ? [undefined] : []), options);
    return result.content.map((part) => part.text ?? part.type).join("\n");
  } catch (error) {
    return error.message;
  }
}

async function main() {
  const everything = await connect("everything", {sampling: {}, elicitation: {form: {}}, roots: {}});
  const files = await connect("files");
  const progress = [];
  console.log(JSON.stringify({
    tools: (await everything.listTools()).tools.map((tool) => tool.name).sort(),
    echo: await call(everything, "echo", {message: "h\u00e9llo"}),
    sum: await call(everything, "get-sum", {a: 0.1, b: 2}),
    too_much: await call(everything, "get-sum", {a: 1000, b: 2}),
    hidden: await call(everything, "get-env", {}),
    slow: await call(
      everything, "trigger-long-running-operation", {duration: 0.4, steps: 4},
      {onprogress: (step) => progress.push(step.progress)}),
    progress,
    sampling: await call(everything, "trigger-sampling-request", {prompt: "Say."}),
    elicitation: await call(everything, "trigger-elicitation-request", {}),
    roots: await call(everything, "get-roots-list", {}),
    resources: (await everything.listResources()).resources.length,
    prompt: (await everything.getPrompt({name: "simple-prompt"})).messages.length,
    write: await call(files, "write_file", {path: "/workspace/notes-out.txt", content: "outside"}),
    read: await call(files, "read_text_file", {path: "/workspace/notes/in.txt"}),
    written: await call(files, "write_file", {path: "/workspace/notes/out.txt", content: "from the server"}),
  }));
  await Promise.all([everything.close(), files.close()]);
}

main();
