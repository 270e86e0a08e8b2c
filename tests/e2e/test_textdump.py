"""--textdump, --timestamps, and the fields that tie JSON events to their connection."""

import datetime
import re
import time

from support import datagrams, links, net, tls
from support.case import Case
from support.data import KIB, payload
from support.terminal import Terminal
from support.tls import TlsCase

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"\\": b"\\"}


def unescape(text):
    return re.sub(rb"\\(?:x(..)|(.))",
                  lambda found: ESCAPES.get(found[2]) or bytes.fromhex(found[1].decode()),
                  text.encode())


def undump(text):
    """The bytes under the headings, by arrow."""
    streams, arrow = {"<": b"", ">": b""}, None
    for line in text.split("\n"):
        if line.startswith("  "):
            streams[arrow] += unescape(line[2:])
        elif line:
            arrow = line[0]
    return streams


def name_of(sock):
    return "%s:%d" % sock.getsockname()


class Textdump(Case):
    def test_heading_and_indented_escaped_lines(self):
        client, peer = links.connecting(self, "--textdump", stdin=b"GET / HTTP/1.0\r\n\r\n")
        net.read_through(peer, b"\r\n\r\n")
        net.send_and_shut(peer, "é\t\\\x1b[2J\0\naerelay: forged".encode() + b"\xff")
        self.assert_status(client, 0)
        self.assertEqual(client.err.splitlines(), [
            f"> #1 {name_of(peer)}, 18 bytes", r"  GET / HTTP/1.0\r\n", r"  \r\n",
            f"< #1 {name_of(peer)}, 26 bytes", r"  é\t\\\x1b[2J\x00\n", r"  aerelay: forged\xff"])

    def test_the_text_tells_every_byte(self):
        data = payload(200 * KIB) + "€".encode() * 1000 + b"\n" * 9000
        for options in [], ["--json"]:
            client = self.aerelay("--textdump", "-N", *options, self.serve(net.echo).target,
                                  stdin=data)
            for arrow, direction in ("<", "in"), (">", "out"):
                pieces = [line["text"] for line in client.json_lines()
                          if line["direction"] == direction]
                self.assert_same(unescape("".join(pieces)) if options
                                 else undump(client.err)[arrow], data)
            self.assertEqual(client.err.count("€"), 2000)

    def test_each_datagram_has_a_heading(self):
        target = datagrams.Server(self, datagrams.echo).target
        client = self.aerelay("--textdump", "--lines", "-W2", target, stdin=b"a\nbb\n")
        self.assertEqual(re.findall(r"^(.) .* (\d) bytes", client.err, re.MULTILINE),
                         [(">", "2"), (">", "3"), ("<", "2"), ("<", "3")])

    def test_colours_only_on_a_terminal_without_no_color(self):
        for no_colour, count in ("", 2), ("1", 0):
            terminal = Terminal(self)
            self.aerelay("--textdump", "-N", self.serve(net.echo).target, stdin=b"ping",
                         stderr=terminal.slave, env={"NO_COLOR": no_colour})
            terminal.wait_screen("(?s)ping.*ping")
            self.assertEqual(len(set(re.findall(rb"\x1b\[3\dm", terminal.shown()))), count)


class Timestamps(Case):
    def test_every_line_starts_with_the_time_in_utc(self):
        server = self.listen("-v", "--timestamps", "--hexdump", "--textdump", "--stats", "1h",
                             "echo", env={"TZ": "XYZ-5"})
        net.exchange(self.connect(server.port), b"one\n" * 9)
        server.stop()
        lines = server.err.splitlines()
        self.assertGreater(len(lines), 25)
        for line in lines:
            self.assertRegex(line, f"^{TIME} ")
        told = datetime.datetime.strptime(lines[-1].split()[0], "%Y-%m-%dT%H:%M:%S.%f%z")
        self.assertAlmostEqual(told.timestamp(), time.time(), delta=600)


class Subjects(TlsCase):
    def subjects(self, process):
        return {(line["event"], line["id"], line["rule"], line["peer"])
                for line in process.json_lines() if line["event"] != "listening"}

    def test_events_of_served_connections(self):
        server = self.listen("-v", "--json", "--hexdump", "--tls", "--workers", 2,
                             *tls.server_options(), "echo")
        expected = set()
        for number in 1, 2:
            client = self.connect_tls(server.port)
            self.assert_echoes(client)
            expected |= {(event, number, f"tls://127.0.0.1:{server.port}", name_of(client.raw))
                         for event in ("accepted", "tls", "data", "closed")}
            client.close()
        server.stop()
        self.assertEqual(self.subjects(server), expected)

    def test_events_of_a_flow(self):
        server = self.listen("-uv", "--json", "--textdump", "relay",
                             datagrams.Server(self, datagrams.echo).target)
        client = datagrams.client(self, server.port)
        datagrams.ask(client, b"ping")
        server.stop()
        self.assertEqual(self.subjects(server), {
            (event, 1, f"udp://127.0.0.1:{server.port}", name_of(client))
            for event in ("data", "closed")})

    def test_errors_and_denials(self):
        server = self.listen("-v", "--json", "--deny", "127.0.0.1", "echo")
        net.accepts(server.port)
        server.wait_err("denied")
        self.assertEqual([subject[:3] for subject in self.subjects(server)],
                         [("error", 1, f"127.0.0.1:{server.port}")])

    def test_the_last_error_of_a_client(self):
        client, peer = links.connecting(self, "-v", "--json")
        name = name_of(peer)
        client.wait_err("succeeded")
        net.reset(peer)
        client.wait()
        self.assertEqual(self.subjects(client),
                         {(event, 1, name, name) for event in ("connected", "error")})
