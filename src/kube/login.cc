#include <boost/json/serialize.hpp>

#include "base/clock.h"
#include "base/timestamps.h"
#include "credentials/sources.h"
#include "kube/access.h"

namespace sandboxctl::kube {
namespace {

constexpr std::chrono::seconds kPluginPatience{60};

/// So that a credential does not expire on its way.
constexpr std::chrono::seconds kExpiryMargin{10};

Result<Secret> token_of(std::string_view text) {
  if (text.empty()) return Secret();
  auto token = credentials::one_line(Secret(text));
  if (!token) return fail_within("the token for the API server", token.error());
  return token;
}

}  // namespace

Result<Credential> Login::credential(bool was_refused) {
  std::string from_file = TRY(data_or_file(user_, "tokenFile", folder_));
  const Secret rotating = Secret::take(from_file);
  std::string key = TRY(data_or_file(user_, "client-key", folder_));
  Credential credential{.key = Secret::take(key)};
  credential.token = TRY(token_of(rotating.empty() ? text_of(member(user_, "token")) : rotating.reveal()));
  credential.chain = Secret(TRY(data_or_file(user_, "client-certificate", folder_)));
  const Json& plugin = member(user_, "exec");
  if (!plugin.is_object() || !credential.token.empty() || !credential.key.empty()) return credential;

  const auto now = std::chrono::floor<std::chrono::seconds>(SystemClock().since_epoch());
  if (!from_plugin_ || was_refused || (expiry_ && *expiry_ - kExpiryMargin <= now)) {
    if (const auto ran = run_plugin(plugin); !ran) {
      const std::string_view hint = text_of(member(plugin, "installHint"));
      return fail_within(
          strf("the kubeconfig's exec plugin {}", text_of(member(plugin, "command"))), {ran.error().message},
          hint.empty() ? "`kubectl get pods` shows what it says, and lets you log in" : std::string(hint));
    }
  }
  return Credential{from_plugin_->token.clone(), from_plugin_->chain.clone(), from_plugin_->key.clone()};
}

Result<> Login::run_plugin(const Json& plugin) {
  if (text_of(member(plugin, "interactiveMode")) == "Always") return fail("it needs a terminal, and gets none");
  const std::string_view version = text_of(member(plugin, "apiVersion"));
  if (version != "client.authentication.k8s.io/v1" && version != "client.authentication.k8s.io/v1beta1") {
    return fail(strf("its apiVersion '{}' is not supported", version));
  }
  policy::CommandSource command{{std::string(text_of(member(plugin, "command")))}, folder_};
  for (const Json& argument : elements(member(plugin, "args"))) command.arguments.emplace_back(text_of(argument));
  Environment environment = credentials::with_absolute_path(caller_);
  const std::string program = TRY(credentials::find_program(command, environment));
  for (const Json& variable : elements(member(plugin, "env"))) {
    environment.set(text_of(member(variable, "name")), text_of(member(variable, "value")));
  }
  boost::json::object spec{{"interactive", false}};
  if (text_of(member(plugin, "provideClusterInfo")) == "true") spec["cluster"] = cluster_;
  environment.set("KUBERNETES_EXEC_INFO", boost::json::serialize(boost::json::object{
                                              {"apiVersion", version}, {"kind", "ExecCredential"}, {"spec", spec}}));

  const Secret output = TRY(credentials::run_source_command(command, program, environment, kPluginPatience, -1));
  const Json answer = loose_json::parse_json(output.reveal()).value_or(Json());
  const Json& status = member(answer, "status");
  Credential credential{.chain = Secret(text_of(member(status, "clientCertificateData"))),
                        .key = Secret(text_of(member(status, "clientKeyData")))};
  credential.token = TRY(token_of(text_of(member(status, "token"))));
  if (text_of(member(answer, "apiVersion")) != version || (credential.token.empty() && credential.key.empty())) {
    return fail(strf("it did not print an ExecCredential of {}", version));
  }
  expiry_ = parse_rfc3339(text_of(member(status, "expirationTimestamp")));
  from_plugin_ = std::move(credential);
  return {};
}

}  // namespace sandboxctl::kube
