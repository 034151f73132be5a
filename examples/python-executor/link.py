"""Dials a Carillon node: a minimal WebSocket client, and the handshake of docs/internals/protocol.md."""

import base64
import hmac
import json
import os
import queue
import socket
import ssl
import struct
import threading
from urllib.parse import urlsplit

CONTINUATION, TEXT, CLOSE, PING, PONG = 0, 1, 8, 9, 10


def parse_address(address):
    """Returns the URL's parts, whether it takes TLS, its port and its name."""
    url = urlsplit(address if "://" in address else f"http://{address}")
    secure = url.scheme in ("https", "wss")
    port = url.port or (443 if secure else 80)
    host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
    return url, secure, port, f"{host}:{port}{url.path.rstrip('/')}"


class Tunnel:
    """A link to another node, which passes inside the link `carrier`."""

    def __init__(self, carrier, id):
        self.carrier, self.id = carrier, id
        self.node = self.shards = None

    def send(self, kind, **fields):
        self.carrier.send("tunnel", id=self.id, message={"type": kind, **fields})

    def close(self):
        self.carrier.send("tunnel", id=self.id, close="the node has a newer link")


class Link:
    def __init__(self, address):
        url, secure, port, self.name = parse_address(address)
        self.socket = socket.create_connection((url.hostname, port), timeout=5)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in (("TCP_KEEPIDLE", 3), ("TCP_KEEPINTVL", 1), ("TCP_KEEPCNT", 10)):
            if hasattr(socket, option):
                self.socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        if secure:
            self.socket = ssl.create_default_context().wrap_socket(self.socket, server_hostname=url.hostname)
        self.reader = self.socket.makefile("rb")
        self.limit = 64 * 1024
        self.node = self.shards = self.carrier = None
        self.socket.sendall(
            f"GET {url.path.rstrip('/')}/link HTTP/1.1\r\nHost: {url.netloc}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n".encode()
        )
        if not self.reader.readline(1000).startswith(b"HTTP/1.1 101"):
            raise ConnectionError("it does not accept a WebSocket")
        while self.reader.readline(1000).strip():
            pass
        # A thread of its own does the writing, so that a frozen node holds up no other.
        self.outbox = queue.SimpleQueue()
        threading.Thread(target=self.write_all, daemon=True).start()

    def shake_hands(self, cluster, secrets):
        """Returns the node's `welcome` or `directory`, once it is proved."""
        nonce = os.urandom(16).hex()
        self.send("hello", versions=[1], role="executor", cluster=cluster, address=self.name, nonce=nonce)
        challenge = self.receive()

        def proof(secret, kind, *more):
            lines = ["carillon", kind, "1", "1", "executor", "node", cluster, self.name, nonce, challenge["nonce"], ""]
            return hmac.new(secret.encode(), "\n".join([*lines, *more]).encode(), "sha256").hexdigest()

        self.send("proof", proof=proof(secrets[0], "proof"))
        answer = self.receive()
        more = answer["addresses"] if answer["type"] == "directory" else [answer["instance"], answer["advertised"]]
        if not any(hmac.compare_digest(proof(secret, answer["type"], *more), answer["proof"]) for secret in secrets):
            raise ConnectionError("the node did not prove the secret")
        self.socket.settimeout(None)
        self.limit = 64 * 1024 * 1024
        return answer

    def send(self, kind, **fields):
        self.outbox.put((TEXT, json.dumps({"type": kind, **fields}).encode()))

    def receive(self):
        text = b""
        while True:
            first, length = self.read(2)
            if length >= 126:
                length = int.from_bytes(self.read(2 if length == 126 else 8), "big")
            if len(text) + length > self.limit:
                raise ConnectionError("a message is too large")
            opcode, payload = first & 15, self.read(length)
            if opcode == CLOSE:
                raise ConnectionError(payload[2:].decode() or "closed")
            if opcode == PING:
                self.outbox.put((PONG, payload))
            if opcode in (TEXT, CONTINUATION):
                text += payload
                if first & 128:
                    break
        message = json.loads(text)
        if message["type"] == "refused":
            raise ConnectionError(message["reason"])
        return message

    def close(self):
        self.outbox.put(None)
        try:
            self.socket.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass

    def read(self, length):
        data = self.reader.read(length)
        if len(data) < length:
            raise ConnectionError("the connection was lost")
        return data

    def write_all(self):
        try:
            for opcode, payload in iter(self.outbox.get, None):
                size, mask = len(payload), os.urandom(4)
                if size < 126:
                    head = struct.pack("!BB", 128 | opcode, 128 | size)
                elif size < 65536:
                    head = struct.pack("!BBH", 128 | opcode, 128 | 126, size)
                else:
                    head = struct.pack("!BBQ", 128 | opcode, 128 | 127, size)
                self.socket.sendall(head + mask + bytes(byte ^ mask[i % 4] for i, byte in enumerate(payload)))
        except OSError:
            self.close()
