"""A burst of full RSA handshakes, and what it does to a connection that is already open."""

import contextlib
import multiprocessing
import selectors
import socket
import ssl
import time
from concurrent.futures import ProcessPoolExecutor

from support import net
from support.certs import identity
from support.serving import rule
from support.tls import TlsCase

PATIENCE = 120
TALKER_PAUSE = 0.002
MESSAGE = b"ping"


class Client:
    """Has its ClientHello ready before it connects, so that all can be sent at once."""

    def __init__(self, context, port):
        self._input, self._output = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._input, self._output, server_hostname="localhost")
        self._has_spoken = False
        self.advance(b"")
        self.socket = socket.create_connection((net.LOOPBACK, port), PATIENCE)

    def advance(self, data):
        """Whether the handshake is over and a message has come back."""
        self._input.write(data)
        with contextlib.suppress(ssl.SSLWantReadError):
            if not self._has_spoken:
                self._tls.do_handshake()
                self._has_spoken = self._tls.write(MESSAGE)
            if self._tls.read(len(MESSAGE)) != MESSAGE:
                raise AssertionError("a wrong echo after a handshake")
            return True
        return False

    def flush(self):
        self.socket.sendall(self._output.read())

    def leave(self):
        with contextlib.suppress(ssl.SSLWantReadError):
            self._tls.unwrap()
        self.flush()
        self.socket.close()


def shake_hands(port, count, ca):
    """Returns the seconds from the first ClientHello to the last echo."""
    context = ssl.create_default_context(cafile=ca)
    context.verify_flags = ssl.VERIFY_DEFAULT
    clients = [Client(context, port) for _ in range(count)]
    started = time.monotonic()
    with selectors.DefaultSelector() as waiting:
        for client in clients:
            client.flush()
            waiting.register(client.socket, selectors.EVENT_READ, client)
        while waiting.get_map():
            ready = waiting.select(PATIENCE)
            if not ready:
                raise AssertionError(f"{len(waiting.get_map())} handshakes never ended")
            for client in (key.data for key, _ in ready):
                data = client.socket.recv(1 << 16)
                if not data:
                    raise AssertionError("EOF in a handshake")
                if client.advance(data):
                    waiting.unregister(client.socket)
                    client.leave()
                else:
                    client.flush()
    return time.monotonic() - started


def time_round_trips(talker_port, port, count, ca):
    """Returns the burst's seconds, and those of each round trip of a talker meanwhile."""
    times = []
    with socket.create_connection((net.LOOPBACK, talker_port), PATIENCE) as talker, \
            own_process() as process:
        talker.sendall(MESSAGE)
        net.read_exactly(talker, len(MESSAGE))
        crowd = process.submit(shake_hands, port, count, ca)
        while not crowd.done():
            sent = time.monotonic()
            talker.sendall(MESSAGE)
            net.read_exactly(talker, len(MESSAGE))
            times.append(time.monotonic() - sent)
            time.sleep(TALKER_PAUSE)
    return crowd.result(), times


def own_process():
    """So that no other Python thread's turn is measured as aerelay's."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class Burst:
    """Its .rules go to the server under test. A call fails unless every handshake completes."""

    def __init__(self, case, count):
        own = TlsCase.issue(case, "rsa", identity("ca"), "subjectAltName=DNS:localhost",
                            key="rsa:2048")
        self._count, self._port = count, case.free_port(2)
        # One busy process plays all clients, and may take long to come round to each.
        self.rules = [rule(self._port, "echo"),
                      rule(self._port + 1, "--tls --cert", own.cert, "--key", own.key,
                           "--connect-timeout", PATIENCE, "echo")]

    def __call__(self):
        with own_process() as process:
            took, times = process.submit(time_round_trips, self._port, self._port + 1,
                                         self._count, identity("ca").cert).result()
        return (f"{self._count:,} RSA handshakes in {took:.1f} s; the worst of an open "
                f"connection's {len(times):,} round trips took {1000 * max(times):.1f} ms")
