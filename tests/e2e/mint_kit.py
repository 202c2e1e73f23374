"""Services that mint, and APIs that take what they minted. Each checks what the real one documents that it checks."""

import base64
import hashlib
import hmac
import io
import json
import re
import time
import zlib
from datetime import datetime, timezone
from urllib.parse import parse_qsl, quote, unquote_plus, unquote_to_bytes

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from lab import Response, allow

API = "api.test"
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"

# For each line that it is given, it fetches that URL and prints the status and the body.
AGENT = """
    import json, sys, urllib.error, urllib.request
    for url in sys.stdin:
        try:
            reply = urllib.request.urlopen(url)
        except urllib.error.HTTPError as error:
            reply = error
        print(json.dumps([reply.status, reply.read().decode()]))
"""


def fetch(agent, url=f"https://{API}/"):
    agent.write_line(url)
    return tuple(json.loads(agent.read_line(timeout=40)))


def minting(sources, ttl=300, **capability):
    """A policy with a route and a capability for each host. A lone source is API's."""
    sources = sources if all("." in host for host in sources) else {API: sources}
    names = {host: host.partition(".")[0].replace("*", "any") for host in sources}
    methods = ["GET", "PUT", "POST", "DELETE"]
    return allow(*({"host": host, "methods": methods, "capability": names[host]} for host in sources)) | {
        "credentials": {"max_ttl_seconds": ttl, "capabilities": {
            names[host]: {"source": source, "audience": [host]} | capability for host, source in sources.items()}}}


def error(status, code):
    return Response(status, json.dumps({"error": code}))


def rfc3339(moment):
    return datetime.fromtimestamp(moment, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def basic_pair(request):
    scheme, _, value = (request.header("authorization") or "").partition(" ")
    return tuple(base64.b64decode(value).decode().split(":", 1)) if scheme == "Basic" else None


class Service:
    """Keeps the tokens that it has minted. `api` takes a live one, and echoes it."""

    def __init__(self, lab, host, lifetime, **where):
        self.lab, self.lifetime = lab, lifetime
        self.expiry, self.revoked = {}, []
        self.mock = lab.mock(host, self.answer, **where)

    def answer(self, request):
        raise NotImplementedError

    def mint(self, value=None):
        token = self.lab.secret(value=value)
        self.expiry[token] = time.time() + self.lifetime
        return token

    def is_live(self, token):
        return self.expiry.get(token, 0) > time.time() and token not in self.revoked

    def api(self, request):
        token = (basic_pair(request) or (request.header("authorization") or "").split(" "))[-1]
        return Response(200 if self.is_live(token) else 401, token)


class OAuth2(Service):
    CLIENT = "triage bot:1"  # Basic carries it form-encoded.

    def __init__(self, lab, lifetime=3600, host="login.test", **where):
        super().__init__(lab, host, lifetime, **where)
        self.secret = lab.secret("CLIENT_SECRET", lab.env.get("CLIENT_SECRET") or f"a+b/{lab.secret()}=%")
        self.subjects, self.grants = set(), []

    def source(self, **more):
        return {"oauth2": {"token_url": f"{self.mock.url}/token", "revocation_url": f"{self.mock.url}/revoke",
                           "client_id": self.CLIENT, "client_secret": {"env": "CLIENT_SECRET"}} | more}

    def answer(self, request):
        if (request.method, request.header("content-type")) != ("POST", "application/x-www-form-urlencoded"):
            return error(400, "invalid_request")
        form = dict(parse_qsl(request.body.decode(), strict_parsing=True))
        pair, posted = basic_pair(request), (form.pop("client_id", None), form.pop("client_secret", None))
        if pair and posted[1]:
            return error(400, "invalid_request")
        if (tuple(map(unquote_plus, pair)) if pair else posted) != (self.CLIENT, self.secret):
            return error(401, "invalid_client")
        if request.path == "/revoke":
            self.revoked.append(form["token"])
            return ""
        if form["grant_type"] not in ("client_credentials", EXCHANGE):
            return error(400, "unsupported_grant_type")
        if form["grant_type"] == EXCHANGE and form["subject_token"] not in self.subjects:
            return error(400, "invalid_request")
        self.grants.append(form)
        return {"access_token": self.mint(), "token_type": "Bearer", "expires_in": self.lifetime}


class GitHub(Service):
    def __init__(self, lab):
        super().__init__(lab, "api.github.com", 3600)
        self.key, self.asked = self.new_key(), []

    @staticmethod
    def new_key():
        return rsa.generate_private_key(65537, 2048)

    def source(self, key=None, file="app.pem", **more):
        pem = (key or self.key).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        self.lab.secret(value=pem.decode().splitlines()[5])
        path = self.lab.write(file, pem, 0o600)
        return {"github_app": {"app_id": 1234, "installation_id": 56, "private_key": {"file": str(path)}} | more}

    def answer(self, request):
        bearer = request.header("authorization").removeprefix("Bearer ")
        if not request.header("user-agent"):
            return Response(403)
        if (request.method, request.target) == ("DELETE", "/installation/token") and self.is_live(bearer):
            self.revoked.append(bearer)
            return Response(204)
        try:
            claims = jwt.decode(bearer, self.key.public_key(), ["RS256"], issuer="1234",
                                options={"require": ["iat", "exp"]})
        except jwt.InvalidTokenError:
            return Response(401, bearer)
        if claims["exp"] > time.time() + 600 or claims["iat"] > time.time():
            return Response(401)
        if (request.method, request.target) != ("POST", "/app/installations/56/access_tokens"):
            return Response(404)
        if not set(request.json().get("repositories", [])) <= {"app", "lib"}:
            return Response(422)
        self.asked.append(request.json())
        token = self.mint()
        return Response(201, json.dumps({"token": token, "expires_at": rfc3339(self.expiry[token])}))


class Vault(Service):
    """At a private address, which no `network.internal` opens."""

    def __init__(self, lab, lifetime=3600):
        super().__init__(lab, "vault.test", lifetime, address="10.77.0.82", port=8200)
        self.token, self.stored, self.leases = lab.secret("VAULT_TOKEN"), self.mint(), {}
        self.engines = {"/v1/broker/creds/reader": lambda secret: {"username": "v-reader", "password": secret}}

    def source(self, **more):
        return {"vault": {"address": self.mock.url, "namespace": "team"} | more}

    def answer(self, request):
        if (request.header("x-vault-token"), request.header("x-vault-namespace")) != (self.token, "team"):
            return Response(403, '{"errors":["permission denied"]}')
        if request.method in ("PUT", "POST") and request.target == "/v1/sys/leases/revoke":
            self.revoked.append(self.leases[request.json()["lease_id"]])
            return Response(204)
        if (request.method, request.target) == ("GET", "/v1/secret/data/my%20team/model"):
            return {"lease_id": "", "lease_duration": 0,
                    "data": {"data": {"key": self.stored}, "metadata": {"version": 3}}}
        if request.method != "GET" or request.target not in self.engines:
            return Response(404, '{"errors":[]}')
        secret = self.mint()
        lease = f"{request.target[4:]}/{len(self.expiry)}"
        self.leases[lease] = secret
        return {"lease_id": lease, "lease_duration": self.lifetime, "data": self.engines[request.target](secret)}


def aws_chunks(body):
    """The content and the trailer of an aws-chunked body, which boto3 sends from 1.36 on."""
    stream, pieces = io.BytesIO(body), []
    while size := int(stream.readline(), 16):
        pieces.append(stream.read(size))
        stream.readline()
    return b"".join(pieces), stream.read().strip()


class Aws:
    """Accounts' keys, STS, and a check of Signature Version 4 that shares no code with any signer."""

    ROLE = "arn:aws:iam::123456789012:role/agent"
    ROOT_ID = "AKIALABROOTKEY000001"

    def __init__(self, lab):
        self.lab, self.assumed, self.callers = lab, [], []
        lab.env["AWS_ACCESS_KEY_ID"] = self.ROOT_ID
        self.keys = {self.ROOT_ID: (lab.secret("AWS_SECRET_ACCESS_KEY"), None)}

    def temporary_keys(self, secret=None):
        key_id = f"ASIALAB{len(self.keys):013}"
        self.keys[key_id] = (secret or self.lab.secret(), self.lab.secret(value=f"Fwo//+{self.lab.secret()}=="))
        return key_id, *self.keys[key_id]

    def serve(self, host, service, handler, region="eu-west-1"):
        def answer(request):
            fault = self.fault_in(request, region, service)
            if not fault:
                return handler(request)
            error = f"<Error><Code>{fault}</Code></Error>"
            return Response(403, error if service == "s3" else f"<ErrorResponse>{error}</ErrorResponse>")
        return self.lab.mock(host, answer)

    def serve_sts(self, host="sts.eu-west-1.amazonaws.com"):
        def assume_role(request):
            form = dict(parse_qsl(request.body.decode()))
            assert (form["Action"], form["Version"]) == ("AssumeRole", "2011-06-15")
            assert 900 <= int(form["DurationSeconds"]) <= 3600
            assert re.fullmatch(r"[\w+=,.@-]{2,64}", form["RoleSessionName"])
            if form["RoleArn"] != self.ROLE:
                return Response(403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
            self.assumed.append(form)
            values = (*self.temporary_keys(), rfc3339(time.time() + int(form["DurationSeconds"])))
            names = ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")
            fields = "".join(f"<{name}>\n  {value}\n</{name}>" for name, value in zip(names, values))
            return ('<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult>'
                    f"<Credentials>{fields}</Credentials></AssumeRoleResult></AssumeRoleResponse>")
        return self.serve(host, "sts", assume_role)

    def fault_in(self, request, region, service):
        """AWS's code for what is wrong with the request, or None."""
        given = re.fullmatch(r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)",
                             request.header("authorization") or "")
        if not given or "X-Amz-Signature" in request.query:
            return "InvalidArgument"
        key_id, scope, names, signature = given.groups()
        if key_id not in self.keys or request.header("x-amz-security-token") != self.keys[key_id][1]:
            return "InvalidClientTokenId"
        date = request.header("x-amz-date")
        if abs(datetime.strptime(date, "%Y%m%dT%H%M%S%z").timestamp() - time.time()) > 300:
            return "RequestExpired"
        must_sign = {name.lower() for name, _ in request.headers if name.lower().startswith("x-amz-")} | {"host"}
        if scope != f"{date[:8]}/{region}/{service}/aws4_request" or not must_sign <= set(names.split(";")):
            return "AuthorizationHeaderMalformed"
        payload = hashlib.sha256(request.body).hexdigest()
        if service == "s3":
            if request.header("x-amz-content-sha256") == "STREAMING-UNSIGNED-PAYLOAD-TRAILER":
                request.body, trailer = aws_chunks(request.body)
                checksum = base64.b64encode(zlib.crc32(request.body).to_bytes(4, "big"))
                if trailer != b"x-amz-checksum-crc32:" + checksum:
                    return "BadDigest"
            elif request.header("x-amz-content-sha256") not in (payload, "UNSIGNED-PAYLOAD"):
                return "XAmzContentSHA256Mismatch"
            payload = request.header("x-amz-content-sha256")

        path = quote(unquote_to_bytes(request.path) if service == "s3" else request.path)
        query = sorted((quote(name, ""), quote(value, "")) for name, value in parse_qsl(request.query, True))
        headers = "".join(f"{name}:{' '.join(request.header(name).split())}\n" for name in names.split(";"))
        canonical = "\n".join([request.method, path, "&".join(map("=".join, query)), headers, names, payload])
        key = f"AWS4{self.keys[key_id][0]}".encode()
        for text in (*scope.split("/"),
                     f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"):
            key = hmac.digest(key, text.encode(), "sha256")
        if key.hex() != signature:
            return "SignatureDoesNotMatch"
        self.callers.append(key_id)
        return None
