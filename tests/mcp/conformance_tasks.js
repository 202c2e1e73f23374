// The tasks extension for conformance_server.js. The SDK has none, so this answers in front of it.
const crypto = require("node:crypto");

const EXTENSION = "io.modelcontextprotocol/tasks";
const object = (properties = {}) => ({type: "object", properties});
const said = (text) => ({resultType: "complete", content: [{type: "text", text}]});
const question = {
  method: "elicitation/create",
  params: {message: "Say.", requestedSchema: object({name: {type: "string"}})}
};

const SCHEMAS = {
  slow_compute: object({seconds: {type: "number"}, label: {type: "string"}}),
  confirm_delete: object({filename: {type: "string"}}),
  failing_job: object(),
  protocol_error_job: object(),
  multi_input: object(),
  test_tool_with_task: object(),
};

const tasks = new Map();

function start({name, arguments: args = {}, inputResponses}) {
  if (name === "test_tool_with_task" && !inputResponses)
    return {resultType: "input_required", inputRequests: {user_name: question}};
  const now = new Date().toISOString();
  const task = {
    taskId: crypto.randomUUID(),
    status: "working",
    createdAt: now,
    lastUpdatedAt: now,
    ttlMs: 60000,
    pollIntervalMs: 50
  };
  tasks.set(task.taskId, task);
  const created = {resultType: "task", ...task};
  const next = {
    failing_job: {status: "completed", result: {...said("It failed."), isError: true}},
    protocol_error_job: {status: "failed", error: {code: -32603, message: "It broke."}},
    confirm_delete: {status: "input_required", inputRequests: {confirm: question}},
    multi_input: {status: "input_required", inputRequests: {one: question, two: question}},
  }[name] ??
    {status: "completed", result: said(JSON.stringify(inputResponses ?? args))};
  setTimeout(() => task.status === "working" && Object.assign(task, next), 1000 * (args.seconds ?? 0));
  return created;
}

function steer(method, task, {inputResponses = {}}) {
  if (method === "tasks/get") return {resultType: "complete", ...task};
  if (method === "tasks/cancel" && !task.result && !task.error)
    Object.assign(task, {status: "cancelled", inputRequests: undefined});
  if (method === "tasks/update" && task.inputRequests) {
    for (const key of Object.keys(inputResponses)) delete task.inputRequests[key];
    if (Object.keys(task.inputRequests).length === 0)
      Object.assign(task, {status: "completed", inputRequests: undefined, result: said("Thanks.")});
  }
  return {resultType: "complete"};
}

/** The response, or nothing if the message is the SDK's. */
function respond({id, method, params}) {
  const capabilities = params?._meta?.["io.modelcontextprotocol/clientCapabilities"];
  const isCall = method === "tools/call" && params.name in SCHEMAS;
  if (!capabilities || !(isCall || ["tasks/get", "tasks/update", "tasks/cancel"].includes(method))) return undefined;
  const fail = (code, data) => ({jsonrpc: "2.0", id, error: {code, message: "That cannot be done.", data}});
  if (!capabilities.extensions?.[EXTENSION]) {
    return params.name === "slow_compute" ? undefined :
                                            fail(-32021, {requiredCapabilities: {extensions: {[EXTENSION]: {}}}});
  }
  if (!isCall && !tasks.has(params.taskId)) return fail(-32602);
  return {jsonrpc: "2.0", id, result: isCall ? start(params) : steer(method, tasks.get(params.taskId), params)};
}

function overHttp(body, headers) {
  const message = JSON.parse(body ?? "{}");
  let response = respond(message);
  if (
    response &&
    (headers["mcp-method"] !== message.method ||
     headers["mcp-name"] !== (message.params.name ?? message.params.taskId))) {
    response = {jsonrpc: "2.0", id: message.id, error: {code: -32020, message: "The headers and the body differ."}};
  }
  return response && Response.json(response, {status: response.error && response.error.code !== -32602 ? 400 : 200});
}

module.exports = {
  EXTENSION,
  SCHEMAS,
  respond,
  overHttp
};
