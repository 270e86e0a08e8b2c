"""nc's -C, -I, -i, -O, -T and -W, the long names, and the flags of other netcats."""

import random
import re
import time

from support import links, net
from support.build import AERELAY, need_ipv6, need_linux, need_program, run_tool
from support.case import Case
from support.data import KIB, MIB
from support.process import PIPE
from support.proxies import PASSWORD_VARIABLE


class Crlf(Case):
    def test_large_input_agrees_with_a_regular_expression(self):
        data = bytes(random.Random(1).choices(b"a\r\n\n", k=MIB)) + b"\n" * MIB
        server = self.serve(net.read_all)
        with self.file("lines", data).open("rb") as source:
            self.assert_status(self.aerelay("-CN", server.target, stdin=source), 0)
        self.assert_same(server.result(), re.sub(rb"(?<!\r)\n", b"\r\n", data))

    def test_line_end_that_is_split_between_reads_is_kept(self):
        client, peer = links.connecting(self, "-CN", stdin=PIPE)
        client.write(b"a\r")
        self.assertEqual(net.read_exactly(peer, 2), b"a\r")
        client.write(b"\nb\n")
        client.stdin.close()
        self.assertEqual(net.read_all(peer), b"\nb\r\n")

    def test_listener_translates_only_what_it_sends(self):
        listener, client = links.listening(self, "-C", stdin=b"out\n")
        self.assertEqual(net.exchange(client, b"in\n"), b"out\r\n")
        self.assert_status(listener, 0)
        self.assertEqual(listener.out, b"in\n")


class LineDelay(Case):
    def test_lines_are_that_far_apart(self):
        client, peer = links.connecting(self, "-N", "-i", "150ms", stdin=PIPE)
        started = time.monotonic()
        client.write(b"one\ntwo\nthree\nrest")
        client.stdin.close()
        self.assertEqual(net.read_all(peer), b"one\ntwo\nthree\nrest")
        self.assertGreaterEqual(time.monotonic() - started, 0.45)

    def test_reply_is_not_held_up(self):
        client, peer = links.connecting(self, "-i", "1h", stdin=b"one\ntwo\n")
        self.assertEqual(peer.recv(100), b"one\n")
        peer.sendall(b"reply\n")
        client.wait_out(b"reply\n")

    def test_line_longer_than_any_buffer_is_sent_whole(self):
        data = b"x" * MIB + b"\nlast\n"
        client = self.aerelay("-N", "-i", "1ms", self.serve(net.echo).target, stdin=data)
        self.assert_same(client.out, data)

    def test_pause_is_no_silence_for_q(self):
        server = self.serve(net.read_all)
        self.assert_status(self.aerelay("-q0", "-i", "100ms", server.target, stdin=b"a\nb\nc\n"), 0)
        self.assertEqual(server.result(), b"a\nb\nc\n")

    def test_pause_loses_no_line_to_w(self):
        server = self.serve(net.read_to_end)
        client = self.aerelay("-w", "200ms", "-i", "500ms", server.target, stdin=b"a\nb\n")
        self.assertEqual((client.status, server.result()), (0, (b"a\nb\n", "eof")))


class ReceiveLimit(Case):
    def test_exits_after_that_many_reads(self):
        for link in links.connecting, links.listening:
            process, peer = link(self, "-W", 2, stdin=PIPE)
            peer.sendall(b"one")
            process.wait_out(b"one")
            peer.sendall(b"two")
            self.assert_status(process, 0)
            self.assertEqual(process.out, b"onetwo")


class SocketOptions(Case):
    def details(self, far_end):
        """What ss knows about aerelay's end of a connection."""
        need_linux()
        return run_tool(need_program("ss"), "-Htnm", "--tos",
                        f"sport :{far_end.getpeername()[1]} dport :{far_end.getsockname()[1]}")

    def far_ends(self, *args):
        """One for each way in which aerelay gets a socket, once that socket is in use."""
        for link in links.connecting, links.listening:
            far_end = link(self, *args, stdin=b"?")[1]
            net.read_exactly(far_end, 1)
            yield far_end
        yield from links.Relay(self, *args).pair()

    def test_buffer_sizes(self):
        """Linux doubles what it is given."""
        for far_end in self.far_ends("-I", 20 * KIB, "-O", "30k"):
            self.assertRegex(self.details(far_end), rf"rb{40 * KIB},.*tb{60 * KIB},")

    def test_type_of_service(self):
        for far_end in self.far_ends("-T", "lowdelay"):
            self.assertIn("tos:0x10", self.details(far_end))

    def test_type_of_service_by_code_point_or_number(self):
        for word, value in (("ef", 0xb8), ("af11", 0x28), ("af43", 0x98), ("cs7", 0xe0),
                            ("throughput", 8), ("0x20", 0x20), ("64", 64)):
            with self.subTest(word):
                _, peer = links.connecting(self, "-T", word)
                self.assertIn(f"tos:{value:#x}", self.details(peer))

    def test_traffic_class_of_ipv6(self):
        need_ipv6()
        server = self.serve(address=("::1", 0))
        self.start("-T", "ef", server.target)
        self.assertIn("tclass:0xb8", self.details(server.accept()))

    def test_unix_socket_has_no_use_for_them(self):
        server = self.serve(net.sends(b"hello"), self.tmp / "sock")
        self.assertEqual(self.aerelay("-T", "ef", "-I", 9999, "-O", 9999, server.target).out,
                         b"hello")


class Spelling(Case):
    def dry_run(self, line):
        words = line.replace("PORT", str(self.free_port())).split()
        return self.aerelay("--dry-run", *words, env={PASSWORD_VARIABLE: "x"})

    def test_each_flag_has_a_long_name(self):
        for line in ("--ipv4 --crlf --no-stdin --half-close --numeric --verbose 127.0.0.1 PORT",
                     "--recv-buffer 4096 --send-buffer 4096 --tos ef --line-delay 1 127.0.0.1 PORT",
                     "--ipv6 --quit-after 1 --timeout 1 --recv-limit 1 ::1 PORT",
                     "--listen --keep-open --source 127.0.0.1 --port PORT",
                     "--udp --broadcast 127.0.0.1 PORT", "--check --unix sock",
                     "--proxy 127.0.0.1:PORT --proxy-type connect --proxy-user ann 127.0.0.1 PORT"):
            self.assert_status(self.dry_run(line), 0)

    def test_bad_values(self):
        for option in ("-I 0", "-I 1x", "-I 4G", "-O -1", "-i soon", "-T 256", "-T af14", "-T cs8",
                       "-T 0x", "-W 0", "-W 1.5"):
            with self.subTest(option):
                self.assert_fails(self.dry_run(f"{option} 127.0.0.1 PORT"), 2, option.split()[1])

    def test_flag_of_another_netcat_names_the_way_to_do_it(self):
        for option, advice in (("-e cat", "exec"), ("-c cat", "exec"), ("--ssl", "tls"),
                               ("-G 3", "--connect-timeout")):
            with self.subTest(option):
                self.assert_fails(self.dry_run(f"{option} 127.0.0.1 PORT"), 2, advice)

    def test_messages_take_their_prefix_from_the_program_name(self):
        (self.tmp / "nc").symlink_to(AERELAY)
        for args, status in (["--frobnicate"], 2), ([net.LOOPBACK, self.free_port()], 1):
            process = self.spawn(self.tmp / "nc", *args)
            self.assert_status(process, status)
            self.assertRegex(process.err, r"\Anc: ")
