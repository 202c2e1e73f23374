#include "decide/rule_input.h"

#include <map>

#include "base/text.h"
#include "decide/mcp_call.h"
#include "rules/json.h"

namespace sandboxctl::decide {
namespace {

using rules::Value;

/// As a form's field is decoded. A `%` that starts no escape stands for itself, and clears `clean`.
std::string decode_form_text(std::string_view text, bool& clean) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = text[i] == '%' && i + 2 < text.size() ? from_hex(to_lower(text.substr(i + 1, 2))) : std::nullopt;
    if (byte) {
      decoded += *byte;
      i += 2;
    } else {
      clean = clean && text[i] != '%';
      decoded += text[i] == '+' ? ' ' : text[i];
    }
  }
  return decoded;
}

Value query_record(std::string_view query, std::vector<std::string>& doubtful) {
  std::map<std::string, std::optional<std::string>> parameters;
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const size_t equals = std::min(pair.find('='), pair.size());
    bool clean = true;
    std::string name = decode_form_text(pair.substr(0, equals), clean);
    std::string value = decode_form_text(pair.substr(std::min(equals + 1, pair.size())), clean);
    const auto [place, is_new] = parameters.emplace(std::move(name), std::move(value));
    if (!is_new || !clean) place->second.reset();
  }
  std::vector<rules::Attribute> attributes;
  for (auto& [name, value] : parameters) {
    if (value) {
      attributes.push_back({name, Value::string(*std::move(value))});
    } else {
      doubtful.push_back(name);
    }
  }
  return Value::record(std::move(attributes));
}

Value set_of_texts(std::span<const std::string> texts) {
  std::vector<Value> values;
  values.reserve(texts.size());
  for (const std::string& text : texts) values.push_back(Value::string(text));
  return Value::set(std::move(values));
}

/// "acme/app" for /acme/app.git, as git rules name it.
std::string_view repository_at(std::string_view path) {
  if (path.starts_with('/')) path.remove_prefix(1);
  if (path.ends_with(".git")) path.remove_suffix(4);
  return path;
}

}  // namespace

rules::SandboxAction rule_action(audit::Action action) {
  switch (action) {
    case audit::Action::kProcessExec: return rules::kProcessExec;
    case audit::Action::kFileRead: return rules::kFsRead;
    case audit::Action::kDnsQuery: return rules::kDnsQuery;
    case audit::Action::kNetConnect: return rules::kNetConnect;
    case audit::Action::kHttpRequest: return rules::kHttpRequest;
    case audit::Action::kMcpCall: return rules::kMcpCall;
    case audit::Action::kGitPush: return rules::kGitPush;
    case audit::Action::kCredentialIssue: return rules::kCredentialIssue;
    case audit::Action::kWorkspaceSave: return rules::kWorkspaceSave;
    case audit::Action::kWorkspaceRestore: return rules::kWorkspaceRestore;
    case audit::Action::kCredentialRevoke: break;  // The supervisor records it, and nothing decides it.
  }
  invariant_broken("an action that rules know", __FILE_NAME__, __LINE__);
}

RuleInput rule_input(const Intent& intent, const rules::Engine& engine) {
  const rules::SandboxAction action = rule_action(intent.action);
  RuleInput input;
  std::vector<rules::Attribute> fields;
  const auto add = [&](const char* name, const auto& make) {
    if (engine.mentions(action, name)) fields.push_back({name, make()});
  };
  const auto text = [&](const char* name, std::string_view value) {
    add(name, [&] { return Value::string(std::string(value)); });
  };
  const Exec exec = intent.exec != nullptr ? *intent.exec : Exec{};
  const auto arguments = exec.arguments.subspan(std::min<size_t>(1, exec.arguments.size()));

  // A field that the action does not have is never mentioned.
  text("scheme", intent.scheme);
  text("host", intent.host);
  add("port", [&] { return Value::integer(intent.port); });
  text("protocol", intent.scheme.empty() ? "http" : intent.scheme);
  text("type", intent.method);
  text("method", intent.method);
  text("path", action == rules::kFsRead ? intent.file : intent.path);
  add("query", [&] { return query_record(intent.query, input.doubtful); });
  add("body", [&] { return intent.body != nullptr ? *intent.body : Value::record({}); });
  add("websocket", [&] { return Value::boolean(intent.protocol == "websocket"); });
  text("repository", repository_at(intent.path));
  text("ref", intent.ref);
  text("capability", intent.capability);
  add("lease_seconds", [&] { return Value::integer(intent.lease_seconds); });
  text("label", intent.label);
  text("workspace", intent.workspace);
  text("program", exec.program);
  text("name", exec.program.substr(exec.program.rfind('/') + 1));
  add("args", [&] { return set_of_texts(arguments); });
  add("arg_line", [&] { return Value::string(join(arguments, " ")); });
  if (const McpCall* call = intent.mcp) {
    text("server", call->server);
    text("tool", call->method == kToolCallMethod ? call->tool : call->method);
    add("arguments", [&] {
      auto record = rules::record_from_untrusted_json(call->arguments);
      if (!record) input.doubtful.emplace_back("arguments");
      return record ? *std::move(record) : Value::record({});
    });
  }
  input.record = Value::record(std::move(fields));
  return input;
}

}  // namespace sandboxctl::decide
