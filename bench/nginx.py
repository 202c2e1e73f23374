"""The benchmark's upstream, and the proxy that the gateway is measured against."""

import shutil
import socket

from lab import Lab, LabError, Process, wait_until

HOST = "upstream.test"
ADDRESS = "203.0.113.80"
PORT = 8443
PROXY_PORT = 8444
LARGE_FILE = "upstream/large"


def start_upstream(lab: Lab, key: str) -> None:
    """Answers a request that has the key with 1 KiB, and any other with a 401.

    /v1/large is LARGE_FILE, and /v1/echo is the key.
    """
    lab.resolver.records[HOST] = [ADDRESS]
    with lab.site.network.far_side():
        _start(lab, "upstream", ADDRESS, PORT, f"""
            access_log off;
            if ($http_authorization != "Bearer {key}") {{ return 401; }}
            location / {{ return 200 "{"0123456789abcdef" * 64}"; }}
            location = /v1/echo {{ return 200 "{key}"; }}
            location = /v1/large {{ alias {lab.cwd / LARGE_FILE}; }}""")


def start_proxy(lab: Lab, key: str) -> None:
    _start(lab, "proxy", "127.0.0.1", PROXY_PORT, f"""
        access_log access.log;
        location / {{
          proxy_pass https://pool;
          proxy_http_version 1.1;
          proxy_max_temp_file_size 0;  # It streams, as the gateway does, and is spared the disk.
          proxy_set_header Connection "";
          proxy_set_header Authorization "Bearer {key}";
          proxy_ssl_protocols TLSv1.3;
          proxy_ssl_name {HOST};
          proxy_ssl_server_name on;
          proxy_ssl_verify on;
          proxy_ssl_trusted_certificate {lab.site.authority.file};
        }}""")


def _start(lab: Lab, name: str, address: str, port: int, server: str) -> None:
    program = shutil.which("nginx", path="/usr/sbin:/usr/bin")
    if not program:
        raise LabError("nginx is not installed")
    certificate = lab.site.authority.issue(HOST)
    temporary = " ".join(f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = lab.write(f"{name}/nginx.conf", f"""
        daemon off; master_process off; pid nginx.pid; error_log error.log;
        events {{ worker_connections 1000; }}
        http {{
          {temporary}
          keepalive_requests 100000000;
          upstream pool {{ server {ADDRESS}:{PORT}; keepalive 200; keepalive_requests 100000000; }}
          server {{
            listen {address}:{port} ssl;
            ssl_protocols TLSv1.3;
            ssl_certificate {certificate};
            ssl_certificate_key {certificate};
            {server}
          }}
        }}""")
    await_listener(lab.start_unconfined(program, "-e", "stderr", "-p", settings.parent, "-c", settings), address, port)


def await_listener(process: Process, address: str, port: int) -> None:
    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((address, port)) == 0

    if not wait_until(listening, 60):
        process.terminate()
        raise LabError(f"{process.args!r:.40} did not start: {process.finish().stderr}")
