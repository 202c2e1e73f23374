"""The streams of the Connect protocol, in JSON, as E2B's in-sandbox API has them."""

import base64
import json
import struct

STREAM_TYPE = "application/connect+json"
START = "/process.Process/Start"
_HEAD = struct.Struct(">BI")  # The flags, and the message's length.
_END_OF_STREAM = 2


def envelopes(*sent):
    """The body of a stream."""
    return b"".join(_HEAD.pack(0, len(text)) + text for text in (json.dumps(one).encode() for one in sent))


def messages(reply):
    """Those of a stream, which is then closed. The last is its end, which holds any error."""
    assert reply.status == 200, reply.read()
    with reply:
        flags = 0
        while flags != _END_OF_STREAM:
            flags, size = _HEAD.unpack(reply.read(_HEAD.size))
            yield json.loads(reply.read(size))


def stdout_in(received):
    return b"".join(base64.b64decode(one.get("event", {}).get("data", {}).get("stdout", "")) for one in received)


def await_exit(stream):
    """A command's exit status and its output. KeyError if the stream ends before the command."""
    received = []
    for message in stream:
        if "end" in message["event"]:
            return message["event"]["end"].get("exitCode", 0), stdout_in(received).decode()
        received.append(message)
