"""How the programs are linked."""

import pytest


@pytest.mark.once
def test_only_static_programs_carry_openssl_within(lab):
    """Any other takes the system's, so that its fixes reach it. sandboxctl has two hashes of it."""
    dynamic = {path.name: path.read_bytes() for path in lab.site.sandboxctl.parent.iterdir()
               if b"/ld-linux" in path.read_bytes()[:4096]}
    assert {"sandboxctl", "sandboxctl-broker"} <= set(dynamic)
    assert [name for name, content in dynamic.items() if b"CRYPTOGAMS" in content] == ["sandboxctl"]


@pytest.mark.once
def test_sandboxctl_has_only_the_hashes_of_openssl(lab):
    """A call to any more of it would bring in a frozen copy of its providers, or the shared library's start-up."""
    content = lab.site.sandboxctl.read_bytes()
    assert b"libcrypto.so" not in content
    assert b"provider=default" not in content
    assert b"provider=default" in lab.site.sandboxctl.with_name("sandboxctl-probe").read_bytes()
