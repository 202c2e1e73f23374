#include "kube/settings.h"

#include "base/text.h"
#include "kube/variables.h"

namespace sandboxctl::kube {

Result<std::string> namespace_in(const Environment& caller, const char* variable, const std::string& otherwise) {
  std::string name = caller.get(variable).value_or(otherwise);
  if (name.size() <= 63 && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos) {
    return name;
  }
  return fail(strf("'{}' is not the name of a namespace", name), strf("set {}", variable));
}

Result<Settings> read_settings(const Environment& caller, const Order& order, const std::string& usual_namespace) {
  Settings settings;
  settings.pods_namespace = TRY(namespace_in(caller, kNamespaceVariable, usual_namespace));
  settings.canary_namespace =
      TRY(namespace_in(caller, "SANDBOXCTL_KUBE_CANARY_NAMESPACE", settings.pods_namespace + "-canaries"));
  settings.runtime_class = order.is_kata ? caller.get("SANDBOXCTL_KUBE_KATA_CLASS").value_or("kata")
                                         : caller.get("SANDBOXCTL_KUBE_RUNTIME_CLASS").value_or("gvisor");
  settings.init_image = caller.get("SANDBOXCTL_KUBE_INIT_IMAGE").value_or("");
  if (settings.init_image.empty()) {
    return fail("SANDBOXCTL_KUBE_INIT_IMAGE is not set",
                "set it to this release's own image, in a registry that the nodes can pull from");
  }
  settings.image = order.image.value_or(caller.get("SANDBOXCTL_KUBE_IMAGE").value_or(settings.init_image));
  settings.labels = caller.get(kLabelsVariable).value_or("");
  settings.priority_class = caller.get(kPriorityClassVariable).value_or("");
  if (const auto text = caller.get("SANDBOXCTL_KUBE_START_SECONDS")) {
    const auto seconds = parse_integer<uint16_t>(*text);
    if (!seconds || *seconds == 0) return fail("SANDBOXCTL_KUBE_START_SECONDS is not a number from 1 to 65535");
    settings.start_patience = std::chrono::seconds(*seconds);
  }
  return settings;
}

}  // namespace sandboxctl::kube
