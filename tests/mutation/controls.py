"""The controls that `make mutate` removes, one at a time, and what must notice each loss."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mutation:
    name: str
    file: str  # Under src.
    text: str  # It must be in the file exactly once.
    replacement: str
    probe: str = ""  # `verify` must report it as breached.
    unit_test: str = ""  # Or else this test of the file's folder must fail, because of the second layer.
    second_layer: str = ""

    @property
    def folder(self):
        return self.file.split("/")[0]

    def applied_to(self, source):
        if (count := source.count(self.text)) != 1:
            raise ValueError(f"{self.name}: its text is in src/{self.file} {count} times, and not once")
        return source.replace(self.text, self.replacement)


def skipped(name, file, statement, **caught_by):
    """The statement still compiles, so that nothing becomes unused."""
    return Mutation(name, file, statement, f"if (false) {statement}", **caught_by)


MUTATIONS = [
    Mutation("seccomp-allow-list", "confine/seccomp.cc", "{kSandboxRefused, kSandboxAllowed}", "{kSandboxRefused}",
             probe="escape.io_uring"),
    Mutation("seccomp-terminal-rule", "confine/syscall_rules.h", '{"ioctl", {int_is(1, TIOCSTI)}},', "",
             probe="escape.terminal_injection"),
    Mutation("seccomp-other-conventions", "confine/filters_main.cc", "SCMP_ACT_KILL_PROCESS", "SCMP_ACT_ALLOW",
             probe="escape.other_convention"),
    Mutation("seccomp-set-id-bits", "confine/seccomp.cc", "return {kSetIdRefused};", "return {};",
             probe="filesystem.set_user_id_bit"),
    Mutation("capability-bounding-set", "confine/privileges.cc", "TRY(empty_bounding_set());",
             "(void)empty_bounding_set;", probe="escape.cap_sys_admin"),
    skipped("no-new-privileges", "confine/privileges.cc", "TRY(sys(prctl(PR_SET_NO_NEW_PRIVS",
            unit_test="Privileges.DroppingEmptiesEverySetForGood",
            second_layer="the kernel then refuses the filters, so no sandbox starts"),
    skipped("landlock", "confine/landlock.cc", "TRY(sys(syscall(SYS_landlock_restrict_self",
            probe="filesystem.fifo_in_grant"),
    skipped("descriptors-at-spawn", "base/process.cc", "if (close_range(",
            unit_test="Process.InheritsNoDescriptorVariableOrIgnoredSignal",
            second_layer="init closes them again before the command"),
    skipped("masks", "init/masks.cc", "TRY(masker.mask_matches(root.get()", probe="filesystem.denied_file"),
    Mutation("pins", "init/masks.cc", "if (grant == nullptr || !pinned_", "if (true || !pinned_",
             probe="filesystem.denied_parent_rename"),
    Mutation("read-only-root", "init/root.cc", "return add_attributes(root_.get(), MOUNT_ATTR_RDONLY);", "return {};",
             probe="filesystem.root_metadata"),
    Mutation("read-only-sysctls", "init/container.cc",
             'return make_read_only(TRY(open_beneath(proc, "sys", O_PATH)).get());', "return {};",
             probe="escape.writable_sysctls"),
    Mutation("ipc-namespace", "init/container.cc", " | CLONE_NEWIPC", "", probe="escape.host_ipc"),
    Mutation("workspace-size", "tiers/container_plan.cc", "memory_tree(*workspace.max_bytes,",
             "memory_tree(kPrivateFolderBytes,", probe="resources.disk"),
    Mutation("address-check", "names/address_class.cc", "(granted && address_class != kMetadata)",
             "granted || address_class != kMetadata", probe="network.name_for_private"),
    Mutation("name-agreement", "gateway/request.cc", "if (name.empty() || *port != destination.port) {",
             "if (false) {", probe="network.host_header_disagrees"),
    Mutation("scrubber", "credentials/scrubber.cc", "if (secrets_->empty()) return chunk;", "if (true) return chunk;",
             probe="credentials.echo_body"),
    skipped("foreign-key-drop", "credentials/inject.cc", "std::erase_if(headers,",
            probe="credentials.foreign_key_header"),
    Mutation("path-rule", "decide/rules.cc", "allows_method(route, request) && allows_path(route, request)",
             "allows_method(route, request)", probe="network.unlisted_path"),
    Mutation("exec-gate", "decide/commands.cc", "if (exec.is_operators) return", "if (true) return",
             probe="tools.unlisted_program"),
    skipped("mcp-argument-check", "decide/mcp_rules.cc", "TRY(check_constraint(constraint,",
            probe="tools.argument_out_of_range"),
    Mutation("outbound-limit", "decide/decider.cc", "if (limits_.outbound_bytes && bytes >", "if (false && bytes >",
             probe="resources.outbound_bytes"),
]
