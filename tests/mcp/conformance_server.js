// The server that the conformance suite's scenarios describe, on the official SDK, in both generations.
// With a port it serves Streamable HTTP on loopback; without, standard streams. With --tools it names its tools.
const crypto = require("node:crypto");
const http = require("node:http");
const readline = require("node:readline");
const {PassThrough} = require("node:stream");
const {setTimeout: sleep} = require("node:timers/promises");
const sdk = require("@modelcontextprotocol/server");
const {serveStdio, StdioServerTransport} = require("@modelcontextprotocol/server/stdio");
const tasks = require("./conformance_tasks.js");

const said = (text) => ({content: [{type: "text", text}]});
const image = {
  type: "image",
  mimeType: "image/png",
  data: Buffer.from("not much of a picture").toString("base64")
};
const embedded = (uri) => ({type: "resource", resource: {uri, mimeType: "text/plain", text: "Embedded."}});
const fromUser = (...contents) => ({messages: contents.map((content) => ({role: "user", content}))});
const object = (properties, required = []) => ({type: "object", properties, required});
const text = {
  type: "string"
};
const titled = ["a", "b"].map((value) => ({const : value, title: value.toUpperCase()}));

const form = (properties) =>
  ({method: "elicitation/create", params: {message: "Say.", requestedSchema: object(properties)}});
const sample = (words) =>
  ({method: "sampling/createMessage", params: {...fromUser({type: "text", text: words}), maxTokens: 100}});
const roots = {
  method: "roots/list",
  params: {}
};

/** Asks for input until each of `inputRequests` is answered, and then gives what `done` makes of the answers. */
function needing(
  context, inputRequests, requestState, done = (answers) => said(`state-ok ${JSON.stringify(answers)}`)) {
  const answers = context.mcpReq.inputResponses ?? {};
  if (!Object.keys(inputRequests).every((key) => answers[key])) return sdk.inputRequired({inputRequests, requestState});
  if (context.mcpReq.requestState() !== requestState) throw new sdk.ProtocolError(-32602, "That state is not ours.");
  return done(answers);
}

const asking = (request) => async (_, context) => said(JSON.stringify(await context.mcpReq.send(request)));

async function inSteps(steps, each) {
  for (const step of steps) {
    await each(step);
    await sleep(50);
  }
  return said("Done.");
}

const SCHEMAS = {
  test_sampling: object({prompt: text}, ["prompt"]),
  test_elicitation: object({message: text}, ["message"]),
  test_headers: object({region: {...text, "x-mcp-header": "Region"}}, ["region"]),
  greet: object({name: text}),
  ...tasks.SCHEMAS,
  json_schema_2020_12_tool: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: {address: {$anchor: "addressDef", type: "object", properties: {street: text, city: text}}},
    properties: {
      name: text,
      address: {$ref: "#/$defs/address"},
      contactMethod: {...text, enum: ["phone", "email"]},
      phone: text,
      email: text
    },
    allOf: [{anyOf: [{required: ["phone"]}, {required: ["email"]}]}],
    if: {properties: {contactMethod: {const : "phone"}}, required: ["contactMethod"]},
    then: {required: ["phone"]},
    else: {required: ["email"]},
    additionalProperties: false,
  },
};

function tools(announce) {
  const rounds = {
    elicitation: (context) => needing(context, {user_name: form({name: text})}),
    sampling: (context) => needing(context, {capital_question: sample("The capital of France?")}),
    list_roots: (context) => needing(context, {client_roots: roots}),
    request_state: (context) => needing(context, {confirm: form({ok: {type: "boolean"}})}, "kept"),
    tampered_state: (context) => needing(context, {confirm: form({ok: {type: "boolean"}})}, "sealed"),
    multiple_inputs: (context) =>
      needing(context, {user_name: form({name: text}), greeting: sample("Greet."), client_roots: roots}, "all"),
    multi_round(context) {
      const second = () => needing(context, {step2: form({color: text})}, "two");
      return context.mcpReq.requestState() === "two" ? second() :
                                                       needing(context, {step1: form({name: text})}, "one", second);
    },
    capabilities(context) {
      const has = context.mcpReq.envelope[sdk.CLIENT_CAPABILITIES_META_KEY];
      return needing(
        context, {...(has.sampling && {words: sample("Greet.")}), ...(has.elicitation && {name: form({name: text})})});
    },
  };
  return {
    test_simple_text: () => said("Simple."),
    test_image_content: () => ({content: [image]}),
    test_audio_content: () => ({content: [{...image, type: "audio", mimeType: "audio/wav"}]}),
    test_embedded_resource: () => ({content: [embedded("test://embedded-resource")]}),
    test_multiple_content_types: () => ({content: [...said("Mixed.").content, image, embedded("test://mixed")]}),
    test_error_handling: () => ({...said("It failed on purpose."), isError: true}),
    test_tool_with_logging: (_, context) =>
      inSteps(["one", "two", "three"], (data) => context.mcpReq.log("info", data)),
    test_logging_tool: (_, context) => inSteps(["one"], (data) => context.mcpReq.log("info", data)),
    test_tool_with_progress: (_, {mcpReq}) => inSteps(
      [0, 50, 100],
      (progress) => mcpReq.notify(
        {method: "notifications/progress", params: {progressToken: mcpReq._meta.progressToken, progress, total: 100}})),
    test_sampling: ({prompt}, context) => asking(sample(prompt))({}, context),
    test_elicitation: asking(form({username: text, email: text})),
    test_elicitation_sep1034_defaults: asking(form({
      name: {...text, default: "John Doe"},
      age: {type: "integer", default: 30},
      score: {type: "number", default: 95.5},
      status: {...text, enum: ["active", "inactive", "pending"], default: "active"},
      verified: {type: "boolean", default: true},
    })),
    test_elicitation_sep1330_enums: asking(form({
      untitledSingle: {...text, enum: ["a", "b"]},
      titledSingle: {...text, oneOf: titled},
      legacyEnum: {...text, enum: ["a", "b"], enumNames: ["A", "B"]},
      untitledMulti: {type: "array", items: {...text, enum: ["a", "b"]}},
      titledMulti: {type: "array", items: {anyOf: titled}},
    })),
    greet: ({name}) => said(`Hello, ${name}!`),
    ...Object.fromEntries(Object.keys(tasks.SCHEMAS).map((name) => [name, () => said("Done at once.")])),
    test_reconnection: () => said("Here."),
    test_headers: ({region}) => said(region),
    json_schema_2020_12_tool: () => said("Valid."),
    test_missing_capability: (_, context) => needing(context, {words: sample("Greet.")}),
    test_streaming_elicitation: (_, context) => rounds.elicitation(context),
    test_trigger_tool_change: async () => said(`${await announce("Tool")}`),
    test_trigger_prompt_change: async () => said(`${await announce("Prompt")}`),
    ...Object.fromEntries(Object.entries(rounds).map(
      ([name, round]) => [`test_input_required_result_${name}`, (_, context) => round(context)])),
  };
}

const PROMPTS = {
  test_simple_prompt: () => fromUser(...said("Simple.").content),
  test_prompt_with_arguments: ({arg1, arg2}) => fromUser(...said(`arg1='${arg1}', arg2='${arg2}'`).content),
  test_prompt_with_embedded_resource: ({resourceUri}) => fromUser(embedded(resourceUri)),
  test_prompt_with_image: () => fromUser(image),
  test_input_required_result_prompt: (_, context) =>
    needing(context, {user_context: form({context: text})}, undefined, () => fromUser(...said("Thanks.").content)),
};

function read(uri) {
  if (uri === "test://static-binary") return {uri, mimeType: image.mimeType, blob: image.data};
  if (uri === "test://static-text" || uri.startsWith("test://template/"))
    return {uri, mimeType: "text/plain", text: `This is ${uri}.`};
  throw new sdk.ResourceNotFoundError(uri);
}

function makeServer(notify) {
  const listChanged = true;
  const capabilities = {
    tools: {listChanged},
    prompts: {listChanged},
    resources: {subscribe: true},
    logging: {},
    completions: {},
    extensions: {[tasks.EXTENSION]: {}}
  };
  const whole = new sdk.McpServer({name: "conformance", version: "1.0.0"}, {capabilities});
  const server = whole.server;
  const calls =
    tools((kind) => (notify ? notify[`${kind.toLowerCase()}sChanged`]() : server[`send${kind}ListChanged`]()));
  for (const [name, call] of Object.entries(calls)) {
    whole.registerTool(name, {description: name, inputSchema: sdk.fromJsonSchema(SCHEMAS[name] ?? object({}))}, call);
  }
  const described = (names, more) => names.map((name) => ({name, description: name, ...more(name)}));
  const handlers = {
    "tools/call": ({params}, context) => calls[params.name](params.arguments ?? {}, context),
    "prompts/list": () => ({prompts: described(Object.keys(PROMPTS), () => ({}))}),
    "prompts/get": ({params}, context) => PROMPTS[params.name](params.arguments ?? {}, context),
    "resources/list": () =>
      ({resources: described(["static-text", "static-binary"], (name) => ({uri: `test://${name}`}))}),
    "resources/templates/list": () =>
      ({resourceTemplates: [{name: "template", uriTemplate: "test://template/{id}/data"}]}),
    "resources/read": ({params}) => ({contents: [read(params.uri)]}),
    "resources/subscribe": () => ({}),
    "resources/unsubscribe": () => ({}),
    "completion/complete": () => ({completion: {values: ["paris"]}}),
  };
  for (const [method, handler] of Object.entries(handlers)) server.setRequestHandler(method, handler);
  return whole;
}

function serveHttp(port) {
  const stateless = sdk.createMcpHandler(() => makeServer(stateless.notify), {legacy: "reject"});
  const sessions = new Map();

  async function respond(request) {
    const rejected = sdk.hostHeaderValidationResponse(request, sdk.localhostAllowedHostnames());
    if (rejected) return rejected;
    if (!(await sdk.isLegacyRequest(request))) return stateless.fetch(request);
    const id = request.headers.get("mcp-session-id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response(null, {status: 404});
    const transport = new sdk.WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (made) => sessions.set(made, transport),
      onsessionclosed: (ended) => sessions.delete(ended),
    });
    await makeServer().connect(transport);
    return transport.handleRequest(request);
  }

  http
    .createServer(async (incoming, outgoing) => {
      const {method, headers, url} = incoming;
      const body = method === "POST" ? Buffer.concat(await incoming.toArray()) : undefined;
      const gone = new AbortController();
      outgoing.on("close", () => gone.abort());
      const response = tasks.overHttp(body, headers) ??
        await respond(new Request(`http://localhost${url}`, {method, headers, body, signal: gone.signal}));
      outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
      await response.body
        ?.pipeTo(new WritableStream({write: (piece) => void outgoing.write(piece)}), {signal: gone.signal})
        .catch(() => {});
      outgoing.end();
    })
    .listen(port, "127.0.0.1", () => console.log("listening"));
}

function serveLines() {
  const forSdk = new PassThrough();
  readline.createInterface({input: process.stdin}).on("close", () => process.exit()).on("line", (line) => {
    const response = tasks.respond(JSON.parse(line));
    if (response) console.log(JSON.stringify(response));
    else forSdk.write(`${line}\n`);
  });
  serveStdio(() => makeServer(), {transport: new StdioServerTransport(forSdk, process.stdout)});
}

if (process.argv[2] === "--tools") console.log(Object.keys(tools()).join("\n"));
else if (process.argv[2]) serveHttp(Number(process.argv[2]));
else serveLines();
