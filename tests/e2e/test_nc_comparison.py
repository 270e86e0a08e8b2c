"""The same command lines through Debian's nc and through a link called nc to aerelay.

In a line, {port} is the peer's or the listener's port, {closed} a port that refuses, {span} a
range with both, {silent} a port that never answers, {spare} one to bind, and {path} a Unix socket.
"""

import collections
import socket

from support import net, ports, proxies
from support.build import AERELAY, need_program
from support.case import Case
from support.data import MIB, payload

DATA = payload(MIB)

Outcome = collections.namedtuple("Outcome", "status out err peer_got")


def greet(sock):
    sock.sendall(b"hello\n")


def greet_and_stay(sock):
    greet(sock)
    return net.read_all(sock)


def answer_a_line(sock):
    line = net.read_through(sock)
    sock.sendall(line.upper())
    return line


def answer_at_eof(sock):
    request = net.read_all(sock)
    sock.sendall(b"%d bytes\n" % len(request))
    return request


def upload(sock):
    return net.exchange(sock, DATA)


def tell_source_host(sock):
    return sock.getpeername()[0]


def ignore(_sock):
    pass


# name: (line, stdin, the server's handler, status)
CLIENTS = {
    "banner": ("127.0.0.1 {port}", b"", greet, 0),
    "download": ("-d 127.0.0.1 {port}", b"unread", net.sends(DATA), 0),
    "request": ("127.0.0.1 {port}", b"ping\n", answer_a_line, 0),
    "half_close": ("-N 127.0.0.1 {port}", DATA, answer_at_eof, 0),
    "quit_after": ("-q 2 127.0.0.1 {port}", b"ping\n", answer_at_eof, 0),
    "quit_at_once": ("-q 0 127.0.0.1 {port}", b"ping\n", net.read_all, 0),
    "quit_never": ("-q -1 127.0.0.1 {port}", b"ping\n", answer_a_line, 0),
    "idle_timeout": ("-w 1 127.0.0.1 {port}", b"ping\n", greet_and_stay, 0),
    "crlf": ("-CN 127.0.0.1 {port}", b"a\nb\r\n\nc", answer_at_eof, 0),
    "line_delay": ("-i 1 127.0.0.1 {port}", b"ping\n", answer_a_line, 0),
    "receive_limit": ("-W 1 127.0.0.1 {port}", b"", greet_and_stay, 0),
    "socket_options": ("-I 65536 -O 65536 -T lowdelay 127.0.0.1 {port}", b"", greet, 0),
    "hop_limits": ("-M 7 -m 9 127.0.0.1 {port}", b"", greet, 0),
    "source": ("-s 127.0.0.1 -p {spare} 127.0.0.1 {port}", b"", tell_source_host, 0),
    "verbose": ("-nv 127.0.0.1 {port}", b"", greet, 0),
    "verbose_name": ("-4v localhost {port}", b"", greet, 0),
    "verbose_refused": ("-v 127.0.0.1 {closed}", b"", None, 1),
    "unix": ("-NU {path}", DATA, answer_at_eof, 0),
    "check": ("-z 127.0.0.1 {port}", b"unread", net.read_all, 0),
    "check_closed": ("-z 127.0.0.1 {closed}", b"", None, 1),
    "check_verbose": ("-zvw3 127.0.0.1 {port}", b"", ignore, 0),
    "check_verbose_name": ("-4 -z -v localhost {port}", b"", ignore, 0),
    "check_verbose_closed": ("-zv 127.0.0.1 {closed}", b"", None, 1),
    "check_timeout": ("-z -w 1 127.0.0.1 {silent}", b"", None, 1),
    "check_range": ("-z 127.0.0.1 {span}", b"", ignore, 0),
    "check_range_verbose": ("-znv 127.0.0.1 {span}", b"", ignore, 0),
    "check_range_downwards": ("-znv 127.0.0.1 {closed}-{port}", b"", ignore, 0),
    "check_range_at_random": ("-zr 127.0.0.1 {span}", b"", ignore, 0),
    "check_unix": ("-zU {path}", b"", ignore, 0),
}

# name: (line, stdin, what the client does)
LISTENERS = {
    "receive": ("-l 127.0.0.1 {port}", b"", upload),
    "send": ("-N -l 127.0.0.1 {port}", DATA, net.read_all),
    "source_and_port": ("-l -s 127.0.0.1 -p {port}", b"", upload),
    "verbose": ("-lnv 127.0.0.1 {port}", b"", upload),
    "receive_limit": ("-l -W 1 127.0.0.1 {port}", b"", greet_and_stay),
    "unix": ("-lU {path}", b"", upload),
}

# name: (line, nc's status, aerelay's status). docs/migrating.md gives the reasons.
DIFFERENCES = {
    "every_port_must_be_open": ("-z 127.0.0.1 {port} {closed}", 0, 1),
    "usage": ("-w soon 127.0.0.1 {port}", 1, 2),
    "lookup": ("-n localhost {port}", 1, 3),
    "connect_timeout": ("-w 1 127.0.0.1 {silent}", 1, 4),
    "reset": ("127.0.0.1 {port}", 0, 6),
}


class Comparison(Case):
    def setUp(self):
        super().setUp()
        port = self.free_port(3) + 1
        self.places = {"port": port, "closed": port + 1, "span": f"{port - 1}-{port + 1}",
                       "path": self.tmp / "sock"}
        self.programs = []
        for name, target in ("debian", need_program("nc.openbsd")), ("ours", AERELAY):
            (self.tmp / name).mkdir()
            self.programs.append(self.tmp / name / "nc")
            self.programs[-1].symlink_to(target)

    def address_in(self, line):
        return self.places["path" if "{path}" in line else "port"]

    def launch(self, program, line, stdin=b""):
        silent = ports.silent_port(self) if "{silent}" in line else None
        words = [word.format(**self.places, silent=silent, spare=self.free_port())
                 for word in line.split()]
        return self.spawn(program, *words, stdin=stdin)

    def assert_alike(self, debian, ours, status):
        self.assertEqual((debian.status, ours.status), (status, status), ours.err)
        self.assertEqual(ours.err, debian.err)
        self.assert_same(ours.out, debian.out)
        self.assertTrue(ours.peer_got == debian.peer_got, "the peer got something else")

    def compare_clients(self, line, stdin, handler, status):
        server = self.serve(handler, self.address_in(line))
        outcomes = []
        for index, program in enumerate(self.programs):
            client = self.launch(program, line, stdin)
            outcomes.append(Outcome(client.wait(), client.out, client.err,
                                    handler and server.result(index)))
        self.assert_alike(*outcomes, status)

    def first_client(self, listener, address):
        def attempt():
            try:
                return self.connect(address)
            except (ConnectionRefusedError, FileNotFoundError):
                return None

        return listener.wait_for(attempt, "a listener")

    def compare_listeners(self, line, stdin, behaviour):
        outcomes = []
        for program in self.programs:
            self.places["path"].unlink(missing_ok=True)
            listener = self.launch(program, line, stdin)
            with self.first_client(listener, self.address_in(line)) as client:
                own_port = str(client.getsockname()[1]) if "{port}" in line else "PORT"
                got = behaviour(client)
            outcomes.append(Outcome(listener.wait(), listener.out,
                                    listener.err.replace(own_port, "PORT"), got))
        self.assert_alike(*outcomes, 0)

    def compare_statuses(self, line, *statuses):
        def reset_after_a_line(sock):
            net.read_through(sock)
            net.reset(sock)

        self.serve(reset_after_a_line, self.places["port"])
        self.assertEqual(tuple(self.launch(program, line, b"\n").wait()
                               for program in self.programs), statuses)

    def test_proxies_are_asked_the_same(self):
        for protocol in proxies.GRANTED:
            proxy = proxies.fake(self, protocol)
            for program in self.programs:
                client = self.launch(program, " ".join([*proxy.options, "-N 127.0.0.1 {closed}"]),
                                     b"ping")
                self.assertEqual((client.wait(), client.out, client.err), (0, b"ping", ""))
            self.assertEqual(proxy.requests[0], proxy.requests[1])

    def test_datagram_request(self):
        server = self.closing(net.bind(self.places["port"], socket.SOCK_DGRAM))
        for program in self.programs:
            client = self.launch(program, "-u -w 20 -W 1 127.0.0.1 {port}", b"ping")
            data, sender = server.recvfrom(100)
            server.sendto(data.upper(), sender)
            self.assertEqual((client.wait(), client.out, client.err), (0, b"PING", ""))


def add_tests(prefix, table, compare):
    for name, row in table.items():
        setattr(Comparison, f"test_{prefix}_{name}", lambda self, row=row: compare(self, *row))


add_tests("client", CLIENTS, Comparison.compare_clients)
add_tests("listener", LISTENERS, Comparison.compare_listeners)
add_tests("difference", DIFFERENCES, Comparison.compare_statuses)
