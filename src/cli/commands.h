#pragma once

/// The commands. Each declares its arguments and is carried out in a file of its own. commands.cc lists them.

#include "cli/syntax.h"

namespace sandboxctl::cli {

inline constexpr const char* kRunHelp = "A run's id, `last`, or the path of a log";
inline constexpr const char* kIdHelp = "A sandbox's id or its start, its name or its workspace's, or `last`";

void declare_program(Syntax& program);

void declare_approvals_approve(Syntax& syntax);
void declare_approvals_deny(Syntax& syntax);
void declare_approvals_list(Syntax& syntax);
void declare_approvals_watch(Syntax& syntax);
void declare_audit_report(Syntax& syntax);
void declare_audit_show(Syntax& syntax);
void declare_audit_verify(Syntax& syntax);
void declare_doctor(Syntax& syntax);
void declare_exec(Syntax& syntax);
void declare_for_server(Syntax& syntax);
void declare_guest_check(Syntax& syntax);
void declare_guest_prepare(Syntax& syntax);
void declare_image_import(Syntax& syntax);
void declare_image_list(Syntax& syntax);
void declare_image_rm(Syntax& syntax);
void declare_init(Syntax& syntax);
void declare_kill(Syntax& syntax);
void declare_logs(Syntax& syntax);
void declare_mcp_front(Syntax& syntax);
void declare_mcp_pin(Syntax& syntax);
void declare_mcp_serve(Syntax& syntax);
void declare_pause(Syntax& syntax);
void declare_policy_check(Syntax& syntax);
void declare_policy_eval(Syntax& syntax);
void declare_policy_explain(Syntax& syntax);
void declare_policy_reload(Syntax& syntax);
void declare_policy_schema(Syntax& syntax);
void declare_policy_suggest(Syntax& syntax);
void declare_policy_test(Syntax& syntax);
void declare_ps(Syntax& syntax);
void declare_resume(Syntax& syntax);
void declare_run(Syntax& syntax);
void declare_verify(Syntax& syntax);
void declare_workspace(Syntax& syntax);

}  // namespace sandboxctl::cli
