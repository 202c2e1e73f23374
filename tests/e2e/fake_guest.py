"""The guest's side of a microVM's ports, for stand-ins of the monitor. microvm_kit.py makes programs out of this text.

The numbers of messages are their places in the variants of src/guest/protocol.h, src/guest/file_stream.h and
src/channel/messages.h.
"""

import os
import struct
import threading
import time

FOLDER_MADE, FOLDER_DONE, FILE_BEGINS, FILE_DATA, FILE_ENDS, LINK_MADE, HARD_LINK_MADE, REMOVED = range(8)
TREE_ENDS = 9
BOOTED, READY, LIMITS_HIT, LOST = range(4)


def encode(*fields):
    encoded = bytearray()
    for field in fields:
        data = field.encode() if isinstance(field, str) else field if isinstance(field, bytes) else b""
        number = field if isinstance(field, int) else len(data)
        while number >= 0x80:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded += bytes([number]) + data
    return bytes(encoded)


class Port:
    def __init__(self, descriptor):
        self.input = open(descriptor, "rb", closefd=False)
        self.descriptor = descriptor

    def write(self, data):
        try:
            while data:
                data = data[os.write(self.descriptor, data):]
        except OSError:
            wait()

    def send(self, *fields):
        body = encode(*fields)
        self.write(struct.pack("<I", len(body)) + body)

    def receive(self):
        header = self.input.read(4)
        return self.input.read(struct.unpack("<I", header)[0]) if header else wait()


def wait():
    """A guest never leaves by itself: the host has to end it."""
    time.sleep(3600)


class Guest:
    def __init__(self, descriptors):
        self.control, self.channel, self.served, self.mirror, self.companions = map(Port, descriptors)

    def boot(self):
        self.control.send(BOOTED)
        self.control.receive()

    def refuse(self, text):
        """Fails the launch, which is a way to tell the test something."""
        self.boot()
        self.control.send(LOST, text, "", 0)

    def start(self, sends_files=False):
        """Waits for the command. From then on it reports no limit, and unless it `sends_files` no change."""
        self.boot()
        self.control.send(READY, 0)
        self.channel.receive()
        threading.Thread(target=lambda: (self.control.receive(), self.control.send(LIMITS_HIT, 0, 0, 0))).start()
        if not sends_files:
            threading.Thread(target=lambda: (self.skip_trees(), self.mirror.send(TREE_ENDS))).start()

    def skip_trees(self):
        """Reads up to the request for changes, which is the only empty message."""
        while self.mirror.receive():
            pass

    def say(self, *fields):
        self.channel.send(0, encode(*fields), 0)

    def await_fetch(self, status=0):
        """Starts and ends the command, and waits until the host asks for the files."""
        self.start(sends_files=True)
        self.say(0, 2, status, 0, 0, 0, 0, 0, 0)
        self.skip_trees()

    def behave(self, status):
        self.await_fetch(status)
        self.mirror.send(TREE_ENDS)
        wait()

    def send_file(self, path, content):
        self.mirror.send(FILE_BEGINS, path, 0o6755, 0, len(content), -(-len(content) // 4096) * 4096)
        self.mirror.send(FILE_DATA, 0, content)
        self.mirror.send(FILE_ENDS)
