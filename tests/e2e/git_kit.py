"""A real `git http-backend` behind a lab mock, with Basic authentication."""

import subprocess

from gateway_kit import basic
from lab import Response
from lab.lab import PATH

IDENTITY = {"GIT_AUTHOR_NAME": "Lab", "GIT_AUTHOR_EMAIL": "lab@git.test",
            "GIT_COMMITTER_NAME": "Lab", "GIT_COMMITTER_EMAIL": "lab@git.test"}
USER = "x-access-token"


class GitServer:
    """Serves the repositories that create() makes, to whoever sends `token`: the caller's $GIT_TOKEN."""

    def __init__(self, lab, host="git.test"):
        self.host = host
        self.token = lab.secret("GIT_TOKEN")
        self.root = lab.dir / f"repositories-of-{host}"
        self.root.mkdir()
        self.mock = lab.mock(host, self.answer)
        self.url = self.mock.url
        self._environment = {"PATH": PATH, "GIT_CONFIG_NOSYSTEM": "1", **IDENTITY}

    def create(self, name, files=None):
        """Makes NAME.git, with one commit of `files` on main, and gives its URL."""
        repository, tree = self.root / f"{name}.git", self.root / f"{name}.tree"
        repository.mkdir(parents=True)
        for path, content in (files or {"README": "cloned\n"}).items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_text(content)
        self.git(name, "init", "-q", "--bare", "-b", "main")
        self.git(name, "--work-tree", tree, "add", "-A")
        self.git(name, "--work-tree", tree, "commit", "-qm", "First")
        return f"{self.url}/{name}.git"

    def git(self, name, *arguments):
        """Runs git in a repository, on the server's side, and gives its output."""
        return subprocess.run(["git", *arguments], cwd=self.root / f"{name}.git", env=self._environment, check=True,
                              stdout=subprocess.PIPE, text=True).stdout.strip()

    def refs(self, name):
        """Each ref's object id, by its full name."""
        lines = self.git(name, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        return dict(line.split() for line in lines)

    def policy(self, *other_routes, **rules):
        """One route with these `git` rules and the token. Other routes come after it."""
        route = {"host": self.host, "capability": "git", "git": rules}
        capability = {"source": {"env": "GIT_TOKEN"}, "audience": [self.host], "inject": {"basic": USER}}
        return {"sandbox": {"env": dict(IDENTITY)}, "network": {"https": {"allow": [route, *other_routes]}},
                "credentials": {"capabilities": {"git": capability}}}

    def answer(self, request):
        if request.header("authorization") != basic(USER, self.token):
            return Response(401, "Who are you?\n", {"WWW-Authenticate": 'Basic realm="git"'})
        variables = {"GIT_PROJECT_ROOT": str(self.root), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": USER,
                     "REQUEST_METHOD": request.method, "PATH_INFO": request.path, "QUERY_STRING": request.query,
                     "CONTENT_TYPE": request.header("content-type"), "CONTENT_LENGTH": str(len(request.body)),
                     "HTTP_CONTENT_ENCODING": request.header("content-encoding"),
                     "HTTP_GIT_PROTOCOL": request.header("git-protocol")}
        output = subprocess.run(["git", "http-backend"], input=request.body, stdout=subprocess.PIPE,
                                env=self._environment | {name: value for name, value in variables.items() if value})
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return Response(int(headers.pop("Status", "200")[:3]), body, headers)
