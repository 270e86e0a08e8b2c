"""Fake services that follow a script, and the messages of the binary protocols."""

import contextlib
import socket
import struct

from . import net, tls
from .checks import CheckCase

UPGRADE = object()


def reads(end):
    """A step that reads through these bytes."""
    return lambda sock: net.read_through(sock, end)


def close(sock):
    """A step that ends our side."""
    sock.shutdown(socket.SHUT_WR)
    return b""


LINE = reads(b"\n")
HEAD = reads(b"\r\n\r\n")


def script(*steps, certificate="server"):
    """A handler. It sends the steps that are bytes, goes on in TLS at UPGRADE, and calls the others
    with the socket. It returns a list of what those returned, and of all that came afterwards."""
    def handler(sock):
        heard = []
        with contextlib.suppress(ConnectionError):
            for step in steps:
                if step is UPGRADE:
                    sock = tls.Connection(sock, tls.server_context(certificate), server_side=True)
                elif isinstance(step, bytes):
                    sock.sendall(step)
                else:
                    heard.append(step(sock))
        return [*heard, net.read_to_end(sock)[0]]

    return handler


def dripped(data):
    """A step that sends each byte in a segment of its own."""
    def step(sock):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in data:
            sock.sendall(bytes([byte]))
        return b""

    return step


def postgres_message(kind, body):
    return kind + struct.pack("!I", 4 + len(body)) + body


def postgres_error(state, text):
    return postgres_message(b"E", b"SFATAL\0C%s\0M%s\0\0" % (state, text))


def read_postgres_start(sock):
    return net.read_exactly(sock, int.from_bytes(net.read_exactly(sock, 4), "big") - 4)


def mysql_packet(sequence, payload):
    return len(payload).to_bytes(3, "little") + bytes([sequence]) + payload


def mysql_greeting(offers_tls=False):
    capabilities = struct.pack("<H", 0xffff if offers_tls else 0xf7ff)
    return mysql_packet(0, b"\x0a8.4.0\0" + b"i" * 4 + b"c" * 8 + b"\0" + capabilities + bytes(40))


def mysql_error(sequence, number, text):
    return mysql_packet(sequence, b"\xff" + struct.pack("<H", number) + text)


def read_mysql_packet(sock):
    """Its sequence number and payload."""
    header = net.read_exactly(sock, 4)
    return header[3], net.read_exactly(sock, int.from_bytes(header[:3], "little"))


def bson(*elements):
    body = b"".join(elements) + b"\0"
    return struct.pack("<i", 4 + len(body)) + body


def mongodb_reply(*elements):
    body = struct.pack("<iiiiB", 7, 1, 2013, 0, 0) + bson(*elements)
    return struct.pack("<i", 4 + len(body)) + body


def read_mongodb_message(sock):
    return net.read_exactly(sock, int.from_bytes(net.read_exactly(sock, 4), "little") - 4)


def amqp_method(method, arguments):
    payload = struct.pack("!HH", 10, method) + arguments
    return struct.pack("!BHI", 1, 0, len(payload)) + payload + b"\xce"


class ScriptCase(CheckCase):
    """In a URL, HOST stands for the address of a new server that follows the steps."""

    def scripted(self, url, *steps):
        server = self.serve(script(*steps))
        server.url = url.replace("HOST", server.target)
        return server

    def assert_ready(self, url, *steps, options=()):
        """Returns what the server heard."""
        server = self.scripted(url, *steps)
        self.assert_passes(*options, server.url)
        return server.result()

    def assert_unready(self, url, *steps, reason, options=()):
        server = self.scripted(url, *steps)
        self.assert_check_fails([*options, server.url], server.port, reason)
        return server
