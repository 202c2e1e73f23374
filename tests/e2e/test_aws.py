"""AWS clients sign with placeholders, and the gateway signs afresh with keys that they never see."""

import json
import random
import zlib
from urllib.parse import unquote

import pytest

from gateway_kit import client, outcomes, ranged
from lab import wait_until
from mint_kit import Aws, Vault, minting

S3 = "bucket.s3.eu-west-1.amazonaws.com"
LAMBDA = "lambda.eu-west-1.amazonaws.com"
AWS = "*.amazonaws.com"
KEYS = ["plain.txt", "logs/2026-01-02T03:04:05Z", "with space/and+plus", "gr\u00fc\u00dfe/\u65e5\u672c\u8a9e",
        "odd/~!$&'()*,=@?#;50% off"]

BOTO3 = f"""
    import boto3, botocore.config, io, json, urllib.request
    session = boto3.Session(region_name="eu-west-1")
    config = botocore.config.Config(signature_version="s3v4", s3={{"addressing_style": "virtual"}})
    s3 = session.client("s3", endpoint_url="https://s3.eu-west-1.amazonaws.com", config=config)
    for key in {KEYS!a}:
        s3.put_object(Bucket="bucket", Key=key, Body=key.encode(), Metadata={{"note": "two  spaces"}})
        assert s3.get_object(Bucket="bucket", Key=key)["Body"].read() == key.encode()
    s3.put_object(Bucket="bucket", Key="large", Body=io.BytesIO(bytes(9 << 20)))
    s3.list_objects_v2(Bucket="bucket", Prefix="a b+c/\\u00e9:", Delimiter="/", StartAfter="")
    s3.get_bucket_tagging(Bucket="bucket")
    urllib.request.urlopen(s3.generate_presigned_url("get_object", {{"Bucket": "bucket", "Key": {KEYS[2]!a}}}))
    reply = session.client("lambda").invoke(FunctionName="arn:aws:lambda:eu-west-1:123456789012:function:f",
                                            Qualifier="$LATEST", Payload=json.dumps("x" * 300_000))
    print(reply["Payload"].read().decode())
"""


class Account(Aws):
    """With a bucket, and a function that tells of the request's head and the account's secrets."""

    def __init__(self, lab):
        super().__init__(lab)
        self.objects = {}
        self.s3 = self.serve(S3, "s3", self.store)
        self.function = self.serve(LAMBDA, "lambda", lambda request: request.head + self.keys[
            self.callers[-1]][0].encode())

    def store(self, request):
        key = unquote(request.path[1:])
        if request.method == "PUT":
            self.objects[key] = request.body
            return ""
        return self.objects[key] if key else "<Result/>"


def test_boto3_passes_an_independent_check_under_an_assumed_role(lab):
    account = Account(lab)
    account.serve_sts()
    role = {"role_arn": Aws.ROLE, "region": "eu-west-1", "external_id": "x y", "session_policy": '{"Statement": []}'}
    echoed = lab.python(BOTO3, policy=minting({AWS: {"aws": role}}), timeout=90).check().stdout
    assert account.objects == {key: key.encode() for key in KEYS} | {"large": bytes(9 << 20)}
    assert len(account.callers) == len(account.s3.requests) + len(account.function.requests) + len(account.assumed)
    assert account.callers.count(Aws.ROOT_ID) == len(account.assumed) == 2, "the root keys go to STS alone"
    assert (account.assumed[0]["ExternalId"], account.assumed[0]["Policy"]) == ("x y", '{"Statement": []}')
    assert "%3Afunction%3Af" in account.function.requests[0].path
    assert "X-Amz-Security-Token: ****" in echoed and echoed.strip().endswith("****")
    assert b"placeholder" not in account.s3.received + account.function.received


@pytest.mark.once
def test_the_check_passes_boto3s_own_signatures_and_no_others(lab):
    account = Account(lab)
    lab.env["AWS_CA_BUNDLE"] = lab.env["SSL_CERT_FILE"]
    script = BOTO3.partition("    urllib.request.urlopen")[0]
    lab.unconfined_python(script, timeout=90).check()
    assert len(account.callers) == len(account.s3.requests) > 10
    lab.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
    assert "SignatureDoesNotMatch" in lab.unconfined_python(script, timeout=90).stderr


@pytest.mark.once
@pytest.mark.heavy
@pytest.mark.needs("aws")
def test_the_aws_cli_works_with_static_keys(lab):
    account = Account(lab)
    policy = minting({AWS: {"aws": {}}}) | {"sandbox": {"env": {"AWS_REGION": "eu-west-1"}}}
    lab.run("sh", "-c", 'echo hello > file && aws s3 cp file "s3://bucket/$0"', KEYS[1] + " \u00e9", policy=policy,
            timeout=120).check()
    assert account.objects == {KEYS[1] + " \u00e9": b"hello\n"}


def post(body, headers="", length=None):
    framing = "Transfer-Encoding: chunked" if length == "chunked" else f"Content-Length: {length or len(body)}"
    return f"POST /f HTTP/1.1\r\nHost: {LAMBDA}\r\n{framing}\r\n{headers}\r\n{body}"


SEND_EACH = """
    replies = []
    for text, size in texts:
        with connect(host, 443, True) as connection:
            chunks = f"{size:x}\\r\\n{'x' * size}\\r\\n0\\r\\n\\r\\n"
            replies.append(exchange(connection, text.replace("PIECE", chunks)))
    report(replies)
"""


@pytest.mark.once
def test_boto3_downloads_a_large_object_in_parts_and_cannot_copy_from_elsewhere(lab):
    content, account = random.Random(1).randbytes(20 << 20), Aws(lab)
    bucket = account.serve(S3, "s3", lambda request: ranged(request, content))
    result = lab.python(BOTO3.partition("    for key in")[0] + """
    import zlib
    s3.download_file("bucket", "large", "copy")
    print(zlib.crc32(open("copy", "rb").read()))
    s3.copy_object(Bucket="bucket", Key="mine", CopySource="other/private")
    """, policy=minting({AWS: {"aws": {}}}), timeout=90)
    assert result.stdout == f"{zlib.crc32(content)}\n" and "unsignable_request" in result.stderr
    assert [request.method for request in bucket.requests] == ["HEAD", "GET", "GET", "GET"]


def test_what_cannot_be_signed_is_refused_and_not_sent(lab):
    account = Account(lab)
    scope = "Authorization: AWS4-HMAC-SHA256 Credential=theirs/20260101/eu-west-1/lambda/aws4_request, x\r\n"
    texts = [(post("{}", scope + "X-Amz-Security-Token: theirs\r\nX-Amz-Date: 1\r\n"), 0),
             (post("PIECE", scope, "chunked"), 8 << 20),
             (post("{}"), 0),
             (post("{}", scope + "x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD\r\n"), 0),
             (post("{}", scope.replace("HMAC", "ECDSA-P256")), 0),
             (post("", scope + "Expect: 100-continue\r\n", (8 << 20) + 1), 0),
             (post("PIECE", scope, "chunked"), (8 << 20) + 1)]
    result = lab.python(client(SEND_EACH, texts=texts, host=LAMBDA), policy=minting({AWS: {"aws": {}}}))
    assert outcomes(result.json()) == [200, 200] + 5 * ["unsignable_request"]
    assert [request.body_size for request in account.function.requests] == [2, 8 << 20]
    assert b"theirs" not in account.function.received and len(result.decisions("http:request", "deny")) == 5


@pytest.mark.once
def test_held_bodies_have_a_bound_together(lab):
    account = Account(lab)
    policy = minting({AWS: {"aws": {}}}, inject={"aws_sigv4": {"region": "eu-west-1", "service": "lambda"}})
    agent = lab.start_python(client("""
        holders = [connect(host, 443, True) for _ in range(2)]
        for holder in holders:
            holder.sendall(large.encode())
            assert b" 100 " in holder.recv(100)
        report([exchange(connect(host, 443, True), text) for text in (medium, small)])
        for holder in holders:
            holder.close()
        while input():
            report([exchange(connect(host, 443, True), medium)])
        """, host=LAMBDA, large=post("", "Expect: 100-continue\r\n", 8 << 20), medium=post("x" * 9000),
                                    small=post("{}")), policy=policy)
    assert outcomes(json.loads(agent.read_line())) == ["signing_busy", 200]
    assert len(account.function.requests) == 1
    assert wait_until(lambda: agent.write_line("again") or outcomes(json.loads(agent.read_line())) == [200])
    agent.write_line("")
    agent.finish().check()


@pytest.mark.once
def test_keys_from_vault_sign_for_a_client_that_does_not_and_a_refused_role_sends_nothing(lab):
    account, vault = Account(lab), Vault(lab)
    account.serve_sts()
    vault.engines["/v1/aws/creds/deploy"] = lambda secret: dict(
        zip(("access_key", "secret_key", "session_token"), account.temporary_keys(secret)))
    policy = minting({S3: vault.source(path="aws/creds/deploy"),
                      LAMBDA: {"aws": {"role_arn": Aws.ROLE + "-not", "region": "eu-west-1"}}},
                     inject={"aws_sigv4": {"region": "eu-west-1", "service": "s3"}})
    result = lab.run("sh", "-c", f"curl -fsS -X PUT -d hello https://{S3}/a:b%20%c3%a9 && curl -s https://{LAMBDA}/",
                     policy=policy).check()
    assert account.objects == {"a:b \u00e9": b"hello"} and len(vault.revoked) == 1
    assert "answered 403 (AccessDenied)" in result.stdout and account.function.requests == []
