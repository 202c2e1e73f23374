"""Installed from the Debian package, the tarball or the build, sandboxctl does its main job for an ordinary user."""

import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest

from lab import REFERENCE_POLICY, reference_document
from lab.policies import CHECKOUT

BUILD = Path(os.environ.get("LAB_PROGRAMS", CHECKOUT / "build/bin")).parent
PROGRAMS = {path.name for path in (BUILD / "bin").glob("sandboxctl*")}

as_user = pytest.mark.ways("user-direct")


def shell(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    quickly = {"DPKG_DEB_COMPRESSOR_TYPE": "gzip", "DPKG_DEB_COMPRESSOR_LEVEL": "1"}
    shell(CHECKOUT / "scripts/package", BUILD, folder, env=os.environ | quickly)
    return folder


@pytest.fixture(scope="module")
def unpacked(dist):
    shell("dpkg-deb", "--extract", *dist.glob("*.deb"), dist / "unpacked")
    return dist / "unpacked/usr"


def assert_works(lab, monkeypatch, prefix, named_prefix):
    """The invoice example, from the run to the apply."""
    assert {path.name for path in (prefix / "lib/sandboxctl").iterdir()} == PROGRAMS
    assert os.listdir(prefix / "bin") == ["sandboxctl"] and lab.uid != 0
    assert f'"{named_prefix}/lib/sandboxctl/sandboxctl"' in (prefix / "share/sandboxctl/sandboxctl").read_text()
    assert f"ExecStart={named_prefix}/bin/sandboxctl " in (prefix / "lib/systemd/system/sandboxctl.service").read_text()
    monkeypatch.syspath_prepend(CHECKOUT / "examples/invoice-analysis")
    monkeypatch.setattr(lab.site, "sandboxctl", prefix / "bin/sandboxctl")
    import demo
    assert demo.demonstrate(lab, REFERENCE_POLICY) == []


@as_user
def test_the_debian_package_installs_works_and_is_removed(lab, monkeypatch, dist):
    root, (deb,) = lab.dir / "root", dist.glob("*.deb")
    lab.write(root / "var/lib/dpkg/status", "")
    lab.write(root / "etc/apparmor.d/abi/4.0", "")
    # With DPKG_ROOT, which this sets, the package's scripts touch nothing outside that folder.
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-script-chrootless,not-root,bad-path,depends"]
    lab.unconfined(*dpkg, "--install", lab.write(deb.name, deb.read_bytes())).check()
    assert_works(lab, monkeypatch, root / "usr", "/usr")
    assert (root / "etc/apparmor.d/sandboxctl-workload").is_file()
    assert os.readlink(root / "etc/apparmor.d/sandboxctl-userns") == "/usr/share/sandboxctl/sandboxctl"

    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", shell("dpkg-deb", "--field", deb, "Depends")))
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", shell("readelf", "-d", *(root / "usr/lib/sandboxctl").iterdir())))
    installed = shell("dpkg-query", "--show", "--showformat", "${binary:Package} ${Package} ${Provides}\n")
    providers = [names[0] for names in (re.split(r"[ ,]+", line) for line in installed.splitlines())
                 if depends & {*names}]
    assert needed and needed <= {Path(file).name for file in shell("dpkg", "--listfiles", *providers).split()}

    lab.unconfined(*dpkg, "--purge", "sandboxctl").check()
    assert not list(root.rglob("*sandboxctl*"))


@as_user
def test_the_tarball_works_wherever_it_is_moved(lab, monkeypatch, dist):
    shell("tar", "-C", lab.folder(lab.dir / "first"), "--no-same-owner", "-xf", *dist.glob("*.tar.gz"))
    (top,) = (lab.dir / "first").iterdir()
    assert_works(lab, monkeypatch, top.rename(lab.dir / "moved to here"), "/usr/local")


@as_user
def test_cmake_installs_what_works_and_lists_it(lab, monkeypatch):
    prefix = lab.dir / "prefix"
    shell("cmake", "--install", BUILD, "--prefix", prefix)
    listed = set((BUILD / "install_manifest.txt").read_text().splitlines())
    assert listed == {str(path) for path in prefix.rglob("*") if not path.is_dir()}
    assert_works(lab, monkeypatch, prefix, prefix)


def commands_of(program, *words):
    """Each command's words, with its long options. Read apart from the generator's own way."""
    text = shell(program, *words, "--help")
    yield words, set(re.findall(r"(?:^  |,)(--[a-z-]+)", text, re.MULTILINE))
    for name in re.findall(r"^  ([a-z-]+)", text.partition("\nSubcommands:\n")[2].partition("\n\n")[0], re.MULTILINE):
        yield from commands_of(program, *words, name)


def test_the_man_page_and_bash_know_every_command_and_option(unpacked):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=(sandboxctl "$@"); COMP_CWORD=$#'
        script += '; _sandboxctl sandboxctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        return set(shell("bash", "-c", script,
                         unpacked / "share/bash-completion/completions/sandboxctl", *words, cwd=unpacked).split())

    page = shell("zcat", unpacked / "share/man/man1/sandboxctl.1.gz").replace("\\-", "-")
    commands = dict(commands_of(unpacked / "bin/sandboxctl"))
    assert len(commands) > 50
    for words, options in commands.items():
        below = {other[-1] for other in commands if other and other[:-1] == words}
        assert complete(*words, "--") == options, words
        if below:
            assert complete(*words, "") == below
        else:
            (section,) = [part for part in page.split("\n.SS ") if part.startswith(f"sandboxctl {' '.join(words)} [")]
            assert [option for option in options - {"--help"} if f"\\fB{option}\\fR" not in section] == []
    assert complete("run", "--tier", "g") == {"gvisor"} and complete("run", "--policy", "sh") == {"share"}
    assert complete("image", "ls", "--j") == {"--json"} and "bash" in complete("run", "--", "bas")

    schema = json.loads((unpacked / "share/sandboxctl/policy.schema.json").read_text())
    jsonschema.validate(reference_document(), schema)
    assert not jsonschema.Draft7Validator(schema).is_valid({"netwrok": {}})
    assert {"glibc", "yaml-cpp"} < set(os.listdir(unpacked / "share/doc/sandboxctl/third-party"))


ZSH_TYPING = """
    zmodload zsh/zpty
    zpty shell zsh -f
    zpty -w shell "fpath=($1 \\$fpath); autoload compinit; compinit -uD; sandboxctl() { print -r -- got:\\${*}:end }"
    for typed in $@[2,-1]; do
      zpty -w shell "sandboxctl $typed"
      zpty -r shell seen '*got:[a-z]*:end*'
      print -r -- ${${seen##*got:}%%:end*}
    done
    """


@pytest.mark.heavy
def test_zsh_and_fish_complete_and_lintian_misses_only_an_address(unpacked, dist):
    typed = {"aud": "audit", "audit pru": "audit prune", "audit prune --dry": "audit prune --dry-run",
             "run --tier gv": "run --tier gvisor", "audit show la": "audit show last"}
    in_zsh = shell("zsh", "-fc", ZSH_TYPING, "zsh", unpacked / "share/zsh/vendor-completions",
                   *(text + "\t" for text in typed), env=os.environ | {"TERM": "dumb"}, timeout=120)
    assert in_zsh.splitlines() == list(typed.values())
    for text, whole in typed.items():
        offered = shell("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                        unpacked / "share/fish/vendor_completions.d/sandboxctl.fish", f"sandboxctl {text}",
                        env={"HOME": dist, "PATH": f"{unpacked}/bin:/usr/bin"})
        assert [line.split("\t")[0] for line in offered.splitlines()] == whole.split()[-1:]

    # The project has no address to give as the maintainer's.
    no_address = "malformed-contact,bogus-mail-host-in-debian-changelog"
    shell("lintian", "--fail-on", "error,warning", "--suppress-tags", no_address, *dist.glob("*.deb"))
