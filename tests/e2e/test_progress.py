"""--progress."""

from support import links, net
from support.case import Case
from support.data import KIB, MIB, payload
from support.terminal import Terminal

RATE = r"[\d.]+ ?\w*B/s"


class Progress(Case):
    def send_file(self, size, *args, skip=0, **options):
        source = self.closing(self.file("data", payload(size)).open("rb"))
        source.seek(skip)
        self.server = self.serve(net.read_all)
        return self.start("--progress", "-N", *args, self.server.target, stdin=source, **options)

    def test_file_gets_a_bar_with_rate_and_eta(self):
        terminal = Terminal(self)
        self.send_file(MIB, "--rate", "50k", stderr=terminal.slave)
        terminal.wait_screen(rf"\[#+-+\] +\d+%.*{RATE}.*ETA 0:00:\d\d")
        self.assertEqual(len(terminal.screen()), 1)

    def test_last_line_stays_and_says_100_percent(self):
        terminal = Terminal(self)
        self.assert_status(self.send_file(MIB, "--rate", "2M", stderr=terminal.slave), 0)
        (line,) = terminal.screen()
        self.assertRegex(line, rf"\[#+\] 100% +1(\.0+)? MiB sent +{RATE}")
        self.assertTrue(terminal.shown().endswith(b"\n"))
        self.assert_same(self.server.result(), payload(MIB))

    def test_size_is_what_is_left_of_the_file(self):
        client = self.send_file(MIB, skip=MIB // 2)
        self.assert_status(client, 0)
        self.assertRegex(client.err, r"100% +512(\.0+)? KiB")

    def test_line_fits_a_narrow_terminal(self):
        terminal = Terminal(self, columns=40)
        self.send_file(MIB, "--rate", "50k", stderr=terminal.slave)
        terminal.wait_screen("%")
        self.assertLess(len(terminal.screen()[0]), 40)

    def test_figures_go_before_the_bar_when_room_is_short(self):
        terminal = Terminal(self)
        with self.file("data", payload(MIB)).open("rb") as source:
            self.start("--progress", "--rate", "50k", self.serve(net.echo).target, stdin=source,
                       stderr=terminal.slave)
        terminal.wait_screen(rf"received +{RATE} +ETA 0:00:\d\d")

    def test_unknown_size_has_no_percentage(self):
        terminal = Terminal(self)
        _, peer = links.connecting(self, "--progress", stderr=terminal.slave)
        peer.sendall(bytes(3 * KIB))
        terminal.wait_screen(rf"3(\.0+)? KiB received +{RATE}")
        self.assertNotRegex(terminal.shown(), b"%|ETA")

    def test_error_gets_a_line_of_its_own(self):
        terminal = Terminal(self)
        client, peer = links.connecting(self, "--progress", stderr=terminal.slave)
        terminal.wait_screen(RATE)
        net.reset(peer)
        self.assert_status(client, 6)
        terminal.wait_screen("(?m)^aerelay: .*reset[^/]*$")

    def test_listener_shows_what_it_receives_and_stdout_is_untouched(self):
        listener, client = links.listening(self, "--progress")
        net.exchange(client, payload(2 * MIB))
        self.assert_status(listener, 0)
        self.assertRegex(listener.err, r"2(\.0+)? MiB received")
        self.assert_same(listener.out, payload(2 * MIB))

    def test_log_file_gets_plain_lines(self):
        client = self.send_file(MIB, "--rate", "50k")
        client.wait_err("ETA")
        self.assertNotRegex(client.err, "[\r\x1b]")

    def test_json(self):
        client = self.send_file(MIB, "--json")
        self.assert_status(client, 0)
        last = [line for line in client.json_lines() if line["event"] == "progress"][-1]
        self.assertEqual((last["bytes_out"], last["bytes_in"]), (MIB, 0))

    def test_servers_have_no_use_for_it(self):
        self.assert_fails(self.aerelay("--progress", "-l", f"{net.LOOPBACK}:0", "echo"), 2,
                          "--progress")
