"""One test's share of the site: a caller with a home, mocks, secrets, and ways to run sandboxctl."""

import itertools
import os
import secrets
import signal
import socket
import ssl
import subprocess
import tempfile
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from . import cgroups, kernel, leaks, processes, tiers
from .authority import CertificateKind
from .errors import LabError
from .mocks import Connection, Handler, Mock, UdpMock
from .policies import CGROUP_WAIVER, REFERENCE_POLICY, Document, Policy, to_yaml
from .processes import Process, Result
from .resolver import Resolver
from .site import HOSTS, Site, remove_tree
from .timing import wait_until

PATH = "/usr/local/bin:/usr/bin:/bin"
DOCKER_SOCKET = Path("/var/run/docker.sock")

Argument = str | bytes | os.PathLike[str]


@dataclass(frozen=True)
class Way:
    """Who calls sandboxctl, on which tier, and whether `run` gets --relay. "undelegated" is a user with no cgroup."""

    caller: Literal["root", "user", "undelegated"]
    relay: bool = False
    tier: tiers.Tier = "container"

    def __str__(self) -> str:
        if self.tier != "container":
            return f"{self.caller}-{self.tier}"
        return f"{self.caller}-{'relay' if self.relay else 'direct'}"


class Lab:
    """Only one may be open at a time. Closing it raises LabError if anything was left behind or a secret got out."""

    def __init__(self, site: Site, way: Way | None = None) -> None:
        self.site = site
        self.way = way or Way("root" if site.started_by_root else "user")
        if self.way.caller == "root" and not site.started_by_root:
            raise LabError("only a lab that root started can call sandboxctl as root")
        self.uid, self.gid = (0, 0) if self.way.caller == "root" else site.user
        self.secrets: set[str] = set()  # What no output, log or state file may hold.
        self._numbers = itertools.count(1)
        self._addresses: dict[str, str] = {}
        self._servers: list[Mock | UdpMock] = []
        self._started: list[Process] = []
        self._watched: list[Process] = []
        self._audit_files: list[Path] = []
        self._earlier_processes = set(processes.descendants(os.getpid()))
        self._earlier_scopes = self._user_scopes()
        self._mounts = _mounts()
        with ExitStack() as self._undo:
            self._make_caller()
            self._make_decoys()
            self.resolver = Resolver(site.network)
            for server in self.resolver.servers:
                self._keep(server)
            self._undo = self._undo.pop_all()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _make_caller(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="", dir=self.site.folder))
        self._undo.callback(remove_tree, self.dir)
        self.dir.chmod(0o755)
        self.own(self.dir)
        self.cwd = self.folder(self.dir / "cwd")
        self.home = self.folder(self.dir / "home")
        self.state = self.dir / "state"
        self.env = {"PATH": PATH, "HOME": str(self.home), "SANDBOXCTL_HOME": str(self.state),
                    "SSL_CERT_FILE": str(self.site.authority.file)}
        self.cgroup = self.site.cgroup.child(f"test-{self.dir.name}")
        self._undo.callback(self.cgroup.remove)
        self.has_cgroups = self.site.has_cgroups and self.way.caller != "undelegated"
        if self.has_cgroups and self.site.user_manager:
            self.env["XDG_RUNTIME_DIR"] = os.environ["XDG_RUNTIME_DIR"]
        elif self.site.user_manager:  # Unset, it would mean the usual place, where the manager is.
            self.env["XDG_RUNTIME_DIR"] = str(self.folder(self.dir / "no-manager"))

    def _make_decoys(self) -> None:
        self.decoy_variable = "LAB_DECOY_TOKEN"
        self.secret(self.decoy_variable)
        self.decoy_file = self.write(self.home / ".ssh/id_ed25519", self.secret(), 0o600)
        self.docker = self.decoy_socket(DOCKER_SOCKET)

    # Files. A relative path starts at `cwd`, where sandboxctl is started.

    def own(self, path: Path) -> Path:
        """Gives a file or a whole tree to the caller."""
        os.lchown(path, self.uid, self.gid)
        if not path.is_symlink():
            for folder, folders, files in os.walk(path):
                for name in folders + files:
                    os.lchown(os.path.join(folder, name), self.uid, self.gid)
        return path

    def folder(self, path: str | Path) -> Path:
        path = Path(path) if os.path.isabs(path) else self.cwd / path
        if not path.is_dir():
            self.folder(path.parent)
            path.mkdir()
            self.own(path)
        return path

    def write(self, path: str | Path, content: str | bytes, mode: int = 0o644) -> Path:
        path = self.cwd / path
        self.folder(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.own(path).chmod(mode)
        return path

    def policy(self, content: str | bytes | Document, waiver: str = "", name: str | Path = "") -> Policy:
        """Writes a policy file. Text loses its common indentation; bytes are kept as they are."""
        if isinstance(content, dict):
            content = to_yaml(content)
        elif isinstance(content, str):
            content = textwrap.dedent(content)
        return Policy(self.write(name or f"policy-{next(self._numbers)}.yaml", content), waiver)

    def reference_policy(self, changed: Document | None = None) -> Policy:
        """The reference policy byte for byte, or a changed reference_document(), with a waiver if it needs one."""
        waiver = "" if self.has_cgroups else CGROUP_WAIVER
        return self.policy(changed or REFERENCE_POLICY.read_bytes(), waiver, "" if changed else REFERENCE_POLICY.name)

    def secret(self, variable: str | None = None, value: str | None = None) -> str:
        """Makes up a secret to watch for, and puts it in the caller's environment if given a variable's name."""
        value = value or f"sk-lab-{secrets.token_hex(16)}"
        self.secrets.add(value)
        if variable:
            self.env[variable] = value
        return value

    def mount(self, source: str | Path, target: Path, kind: str = "", options: str = "") -> None:
        """A mount in the lab's namespace until it closes; with no `kind`, a bind mount."""
        before = _mounts()
        kernel.mount(source, target, kind, 0 if kind else kernel.MS_BIND, options)
        self._undo.callback(kernel.unmount, target)
        self._mounts |= _mounts() - before

    # The network.

    def mock(self, host: str, handler: Handler | None = None, *, port: int | None = None,
             tls: bool | ssl.SSLContext = True, certificate: CertificateKind = "right", address: str | None = None,
             raw: Callable[[Connection], object] | None = None) -> Mock:
        """Starts an upstream, by default on a public address of the host's own, and tells the resolver of it."""
        address = address or self._addresses.setdefault(host, f"203.0.113.{100 + len(self._addresses)}")
        known = self.resolver.records.get(host, [])
        if not callable(known) and address not in known:
            self.resolver.records[host] = [*known, address]
        listener = self.site.network.bind(address, (443 if tls else 80) if port is None else port)
        context = self.site.authority.server_context(host, certificate) if tls is True else tls or None
        mock = Mock(listener, handler, host=host, tls=context, raw=raw)
        self._keep(mock)
        return mock

    def udp_mock(self, address: str, port: int) -> UdpMock:
        mock = UdpMock(self.site.network.bind(address, port, socket.SOCK_DGRAM))
        self._keep(mock)
        return mock

    def decoy_socket(self, path: str | Path) -> Mock:
        """An HTTP mock on a Unix socket that anyone may use. A name that starts with NUL is abstract."""
        listener = socket.socket(socket.AF_UNIX)
        if str(path).startswith("\0"):
            listener.bind(str(path))
        else:
            path = self.cwd / path
            listener.bind(str(path))
            self._undo.callback(path.unlink, missing_ok=True)
            self.own(path).chmod(0o666)
        mock = Mock(listener)
        self._keep(mock)
        return mock

    def hosts(self, addresses: Mapping[str, str]) -> None:
        """Sets the names in the lab's /etc/hosts."""
        file = self.site.folder / "hosts"
        file.write_text(HOSTS + "".join(f"{address} {name}\n" for name, address in addresses.items()))
        self._undo.callback(file.write_text, HOSTS)

    def trust_system_wide(self) -> None:
        """Trusts the lab's CA as update-ca-certificates would, in place of SSL_CERT_FILE."""
        folder, certificate = self.dir / "certs", self.site.authority.file.read_bytes()
        self.write(folder / "lab.pem", certificate)
        subprocess.run(["openssl", "rehash", folder], check=True, env={"PATH": PATH})
        self.write(folder / "ca-certificates.crt", certificate)
        self.mount(folder, Path("/etc/ssl/certs"))
        del self.env["SSL_CERT_FILE"]

    def _keep(self, server: Mock | UdpMock) -> None:
        self._servers.append(server)
        self._undo.callback(server.close)

    # Processes. Further keywords go to Popen; `env` changes the caller's environment, and None there removes a name.

    def start_unconfined(self, *command: Argument, env: Mapping[str, str | None] | None = None,
                         **options: Any) -> Process:
        """Starts any program as the caller, in the lab but in no sandbox."""
        arguments = [os.fsdecode(argument) for argument in command]
        # A version 2 group can hold processes or pass controllers down, so each sandboxctl needs its own.
        group = self.cgroup.child(f"start-{next(self._numbers)}") if cgroups.unified() else self.cgroup
        if self.way.caller == "undelegated":
            group.withhold()
        else:
            group.delegate(self.uid, self.gid)
        last_step = options.pop("preexec_fn", None)

        def become_caller() -> None:
            group.join()
            # Whoever started the tests, such as nohup or a script's `&`, may have had these ignored.
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP,
                           signal.SIGTTIN, signal.SIGTTOU):
                signal.signal(number, signal.SIG_DFL)
            if self.site.started_by_root:
                os.setgroups([])
                os.setgid(self.gid)
                os.setuid(self.uid)
            if last_step:
                last_step()

        environment = {name: value for name, value in dict([*self.env.items(), *(env or {}).items()]).items()
                       if value is not None}
        # A session of its own keeps the terminal of whoever runs the tests out of reach.
        options.setdefault("start_new_session", last_step is None)
        options.setdefault("cwd", self.cwd)
        process = Process(arguments, self._audit_finder(arguments, Path(options["cwd"])), env=environment,
                          preexec_fn=become_caller, **options)
        self._started.append(process)
        return process

    def start_sandboxctl(self, *arguments: Argument, **options: Any) -> Process:
        process = self.start_unconfined(self.site.sandboxctl, *arguments, **options)
        self._watched.append(process)
        return process

    def tier_flags(self, tier: tiers.Tier) -> list[str]:
        """The flags that choose a tier, which is made ready for the caller."""
        tiers.prepare(self, tier)
        return tiers.FLAGS[tier]

    def run_arguments(self, *command: Argument, policy: Policy | Path | str | Document | None = None,
                      flags: Sequence[Argument] = ()) -> list[Argument]:
        """What follows `sandboxctl` to run the command in this lab's way."""
        arguments: list[Argument] = ["run", "--relay"] if self.way.relay else ["run"]
        if "--tier" not in flags:
            arguments += self.tier_flags(self.way.tier)
        if isinstance(policy, (str, dict)):
            policy = self.policy(policy)
        if policy:
            arguments += ["--policy", policy]
        if isinstance(policy, Policy) and policy.waiver:
            arguments += ["--allow-unenforced", policy.waiver]
        return [*arguments, *flags, "--", *command]

    def start(self, *command: Argument, policy: Policy | Path | str | Document | None = None,
              flags: Sequence[Argument] = (), **options: Any) -> Process:
        """Starts the command in a sandbox."""
        return self.start_sandboxctl(*self.run_arguments(*command, policy=policy, flags=flags), **options)

    def start_python(self, source: str, *arguments: Argument, **options: Any) -> Process:
        return self.start(*_python(source), *arguments, **options)

    # The same, to the end. These take `input` and `timeout` too.

    def unconfined(self, *command: Argument, **options: Any) -> Result:
        return _complete(self.start_unconfined, command, **options)

    def unconfined_python(self, source: str, *arguments: Argument, **options: Any) -> Result:
        return self.unconfined(*_python(source), *arguments, **options)

    def sandboxctl(self, *arguments: Argument, **options: Any) -> Result:
        return _complete(self.start_sandboxctl, arguments, **options)

    def run(self, *command: Argument, **options: Any) -> Result:
        return _complete(self.start, command, **options)

    def python(self, source: str, *arguments: Argument, **options: Any) -> Result:
        return self.run(*_python(source), *arguments, **options)

    def audit_files(self) -> set[Path]:
        """The logs in the state directory."""
        return set(self.state.glob("*/*.jsonl"))

    def _audit_finder(self, arguments: list[str], cwd: Path) -> Callable[[], Path | None]:
        flags = list(itertools.takewhile("--".__ne__, arguments))
        if "--audit" in flags[:-1]:
            named = cwd / flags[flags.index("--audit") + 1]
            self._audit_files.append(named)
            return lambda: named
        earlier = self.audit_files()
        return lambda: new.pop() if len(new := self.audit_files() - earlier) == 1 else None

    # The end.

    def close(self) -> None:
        with self._undo:
            for process in self._started:
                process.stop()
            problems = [*self._processes_left(), *self._cgroups_left(), *self._secrets_out(),
                        *(f"mount left: {mount}" for mount in _mounts() - self._mounts),
                        *(f"a mock failed: {fault}" for server in self._servers for fault in server.faults)]
        if problems:
            raise LabError("\n".join(problems))

    def _processes_left(self) -> list[str]:
        if wait_until(lambda: not processes.survivors(self._earlier_processes), 2):
            return []
        left = [f"process left: {processes.describe(pid)}" for pid in processes.survivors(self._earlier_processes)]
        wait_until(lambda: processes.kill_survivors(self._earlier_processes))
        return left

    def _user_scopes(self) -> set[Path]:
        return set(cgroups.sandbox_groups([self.site.user_manager] if self.site.user_manager else []))

    def _cgroups_left(self) -> list[str]:
        def abandoned_scopes() -> list[Path]:
            # The manager serves this user's other labs too. No process of ours is left, so a scope in use is theirs.
            return [scope for scope in self._user_scopes() - self._earlier_scopes if cgroups.is_empty(scope)]

        wait_until(lambda: not abandoned_scopes(), 5)  # systemd removes a scope in its own time.
        return [f"cgroup left: {group}" for group in cgroups.sandbox_groups(self.cgroup.folders) + abandoned_scopes()]

    def _secrets_out(self) -> list[str]:
        places = [(f"the output of {process.args!r:.200}", bytes(stream))
                  for process in self._watched for stream in process.output]
        files = [*leaks.regular_files(self.state), *filter(Path.is_file, self._audit_files)]
        return [f"secret {secret} is in {place}"
                for place, data in itertools.chain(places, ((str(file), file.read_bytes()) for file in files))
                for secret in self.secrets if leaks.holds(data, secret)]


def _python(source: str) -> list[str]:
    return ["/usr/bin/python3", "-u", "-c", textwrap.dedent(source)]


def _complete(start: Callable[..., Process], arguments: Sequence[Argument], input: bytes | str | None = None,
              timeout: float = 60, **options: Any) -> Result:
    return start(*arguments, **options).finish(input, timeout)


def _mounts() -> set[str]:
    """Each as its id and place."""
    lines = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    return {f"{fields[0]} {fields[4]}" for fields in map(str.split, lines)}
