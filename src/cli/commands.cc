#include "cli/commands.h"

#include "cli/workspace.h"

namespace sandboxctl::cli {
namespace {

void declare_mcp(Syntax& group) {
  group.command("pin", "Record each server's build and tools in the lock file", declare_mcp_pin);
  group.command("serve", "Offer a sandbox as an MCP server on stdio", declare_mcp_serve);
  group.command("front", "", declare_mcp_front);
}

void declare_policy(Syntax& group) {
  group.command("check", "Report a policy's errors and warnings", declare_policy_check);
  group.command("eval", "Give plain Cedar's answer to one request", declare_policy_eval);
  group.command("explain", "Say which line decides an action", declare_policy_explain);
  group.command("test", "Run a file of expected verdicts", declare_policy_test);
  group.command("suggest", "Turn a run's denials and approvals into YAML to review", declare_policy_suggest);
  group.command("reload", "Have a running sandbox take changed routes and rules", declare_policy_reload);
  group.command("schema", "Print the JSON Schema of a policy", declare_policy_schema);
}

void declare_approvals(Syntax& group) {
  group.command("list", "Print what is waiting", declare_approvals_list);
  group.command("watch", "Be the approver of your runs, and show each ask as it comes", declare_approvals_watch);
  group.command("approve", "Let a waiting action go ahead", declare_approvals_approve);
  group.command("deny", "Refuse a waiting action", declare_approvals_deny);
}

void declare_guest(Syntax& group) {
  group.command("prepare", "Make the guest from the distribution's kernel", declare_guest_prepare);
  group.command("check", "Boot the guest with KVM, and say which monitor runs will use", declare_guest_check);
}

void declare_image(Syntax& group) {
  group.command("import", "Unpack an image, for `run --image NAME`", declare_image_import);
  group.command("list", "Print the imported images", declare_image_list);
  group.command("rm", "Remove images. Sandboxes that use them go on", declare_image_rm);
}

void declare_audit(Syntax& group) {
  group.command("show", "Print a run's decisions and their effects", declare_audit_show);
  group.command("verify", "Check that a log is whole and unchanged", declare_audit_verify);
  group.command("report", "Write a run's timeline as one HTML file", declare_audit_report);
  declare_verb(group, audit_export_verb(), "Whose logs");
  declare_verb(group, audit_prune_verb(), "Whose logs");
}

}  // namespace

void declare_program(Syntax& program) {
  program.command("run", "Run a command in a new sandbox", declare_run);
  program.command("ps", "List running and paused sandboxes", declare_ps);
  program.command("exec", "Run another command in a running sandbox", declare_exec);
  program.command("logs", "Print the output of a run with --detach", declare_logs);
  program.command("pause", "Save a sandbox's workspace and end its processes", declare_pause);
  program.command("resume", "Run a paused sandbox's command again, under today's policy", declare_resume);
  program.command("kill", "End a running sandbox, or forget a paused one", declare_kill);
  program.group("mcp", "Work with MCP servers", declare_mcp);
  program.command("init", "Write a commented policy.yaml", declare_init);
  program.command("doctor", "Try each control on this host, and say how to fix what fails", declare_doctor);
  program.command("verify", "Test the boundary on this machine, with your policy, in a disposable lab", declare_verify);
  program.group("policy", "Work with policy files", declare_policy);
  program.group("approvals", "Answer what sandboxes ask", declare_approvals);
  program.group("guest", "Prepare the microvm tier's guest", declare_guest);
  program.group("image", "Import and remove root images", declare_image);
  program.group("workspace", "Work with kept workspaces", declare_workspace);
  program.command("serve", "Serve sandboxes to applications, by E2B's protocol", declare_for_server);
  program.command("keys", "Work with the server's API keys", declare_for_server);
  program.group("audit", "Read, export and prune audit logs", declare_audit);
}

}  // namespace sandboxctl::cli
