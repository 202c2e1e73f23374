"""mitmproxy, set up to do what nginx does as a proxy."""

import shutil

from lab import Lab, LabError

from . import nginx

PORT = 8445


def start(lab: Lab, key: str) -> None:
    if not shutil.which("mitmdump"):
        raise LabError("mitmproxy is not installed; `make bench` installs it")
    folder = lab.folder("mitmproxy")
    with open(folder / "access.log", "wb") as log:
        process = lab.start_unconfined(
            "mitmdump", "--mode", f"reverse:https://{nginx.HOST}:{nginx.PORT}", "--listen-host", "127.0.0.1",
            "--listen-port", str(PORT), "--certs", f"*={lab.site.authority.issue(nginx.HOST)}",
            "--modify-headers", f"/~q/Authorization/Bearer {key}", "--set", f"confdir={folder}",
            "--set", f"ssl_verify_upstream_trusted_ca={lab.site.authority.file}", stdout=log)
    nginx.await_listener(process, "127.0.0.1", PORT)
