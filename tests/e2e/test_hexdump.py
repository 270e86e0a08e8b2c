"""--hexdump."""

import re

from support import flow, links, net, procfs, tls
from support.case import Case
from support.data import KIB, payload
from support.process import PIPE
from support.tls import TlsCase

ROW = re.compile(r"^(?:(\S+) )?([<>]) ([0-9a-f]{8}) ([0-9a-f ]+) \|.*\|$", re.MULTILINE)


def undump(text):
    """The bytes that the rows show, by (client, arrow). Their offsets must follow on."""
    streams = {}
    for client, arrow, offset, digits in ROW.findall(text):
        stream = streams.setdefault((client, arrow), bytearray())
        if int(offset, 16) != len(stream):
            raise AssertionError(f"offset {offset} after {len(stream):#x} bytes")
        stream += bytes.fromhex(digits)
    return streams


class Hexdump(Case):
    def test_rows_have_direction_offset_hex_and_printable_text(self):
        client, peer = links.connecting(self, "--hexdump", stdin=b"GET / HTTP/1.0\r\n\r\n")
        net.read_through(peer, b"\r\n\r\n")
        net.send_and_shut(peer, b"\x1b[2J\0\x7f\xff~")
        self.assert_status(client, 0)
        self.assertEqual(client.err.splitlines(), [
            "> 00000000 47 45 54 20 2f 20 48 54  54 50 2f 31 2e 30 0d 0a |GET / HTTP/1.0..|",
            "> 00000010 0d 0a                                            |..|",
            "< 00000000 1b 5b 32 4a 00 7f ff 7e                          |.[2J...~|"])

    def test_file_transfer_is_dumped_whole_and_stdout_is_untouched(self):
        data = payload(300 * KIB)
        with self.file("data", data).open("rb") as source:
            client = self.aerelay("--hexdump", "-N", self.serve(net.echo).target, stdin=source)
        self.assert_same(client.out, data)
        for arrow in "<>":
            self.assert_same(undump(client.err)["", arrow], data)

    def test_shows_what_is_sent_after_crlf_and_send(self):
        client = self.aerelay("--hexdump", "-CN", "--send", "a", self.serve(net.read_all).target,
                              stdin=b"b\n")
        self.assertEqual(undump(client.err), {("", ">"): b"ab\r\n"})

    def test_listener(self):
        listener, client = links.listening(self, "--hexdump", stdin=b"out")
        net.exchange(client, b"in")
        self.assert_status(listener, 0)
        self.assertEqual(undump(listener.err), {("", "<"): b"in", ("", ">"): b"out"})

    def test_check(self):
        check = self.aerelay("-z", "--hexdump", "--send", "ping", "--expect", "ping",
                             self.serve(net.echo).target)
        self.assertEqual(list(undump(check.err).values()), [b"ping", b"ping"])

    def test_servers_name_the_client_of_each_row(self):
        for server in self.listen("--hexdump", "echo"), links.echo_relay(self, "--hexdump"):
            expected = {}
            for seed in range(2):
                data, client = payload(200 * KIB, seed), self.connect(server.port)
                self.assert_same(net.exchange(client, data), data)
                expected |= {("%s:%d" % client.getsockname(), arrow): data for arrow in "<>"}
            server.stop()
            self.assertTrue(undump(server.err) == expected, server.err[:400])

    def test_no_row_is_lost_to_a_slow_reader(self):
        data = payload(200 * KIB)
        client = self.start("--hexdump", self.serve(net.sends(data)).target, stderr=PIPE)
        client.wait_for(lambda: procfs.is_idle(client), "a pause")
        self.assert_same(undump(client.stderr.read().decode())["", "<"], data)

    def test_signal_ends_it_although_stderr_is_full(self):
        client, peer = links.connecting(self, "--hexdump", stderr=flow.full_pipe(self))
        peer.sendall(b"hello")
        client.wait_for(lambda: procfs.is_idle(client), "a pause")
        self.assertNotEqual(client.stop(), 0)

    def test_json_has_the_bytes_as_events(self):
        data = payload(5 * KIB)
        client = self.aerelay("--hexdump", "--json", "-N", self.serve(net.echo).target, stdin=data)
        for direction in "in", "out":
            pieces = [line["hex"] for line in client.json_lines()
                      if line["event"] == "data" and line["direction"] == direction]
            self.assert_same(bytes.fromhex("".join(pieces)), data)


class HexdumpOfTls(TlsCase):
    def test_shows_the_plain_text(self):
        client = self.aerelay("--hexdump", "-N", *tls.trust(), self.serve_tls().url, stdin=b"ping")
        self.assertEqual(undump(client.err), {("", ">"): b"ping", ("", "<"): b"ping"})
