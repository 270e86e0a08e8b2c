"""--allow and --deny."""

import socket

from support import datagrams, flow, net
from support.build import need_ipv6, need_linux
from support.case import Case
from support.serving import is_served, wait_totals

FRIEND, STRANGER = "127.0.0.2", "127.0.0.3"


class AccessCase(Case):
    def setUp(self):
        need_linux()  # Elsewhere, loopback has one address only.
        super().setUp()


class Matching(AccessCase):
    def assert_admits(self, options, admitted, refused):
        port = self.listen(*options.split(), "echo").port
        self.assertEqual([host for host in admitted + refused if is_served(port, source=host)],
                         admitted)

    def families_admitted(self, *options):
        need_ipv6()
        port = self.start("-l", ":0", *options, "echo").port
        return [host for host in (net.LOOPBACK, "::1") if is_served((host, port))]

    def test_any_allow_shuts_out_the_rest(self):
        self.assert_admits(f"--allow {FRIEND}", [FRIEND], [STRANGER, net.LOOPBACK])

    def test_deny_alone_admits_the_rest(self):
        self.assert_admits(f"--deny {STRANGER}/32", [FRIEND, net.LOOPBACK], [STRANGER])

    def test_deny_wins_whatever_the_order_or_the_prefix(self):
        for options in (f"--allow {STRANGER} --allow {FRIEND} --deny {STRANGER}",
                        f"--deny {STRANGER} --allow 127.0.0.0/8"):
            self.assert_admits(options, [FRIEND], [STRANGER])
        self.assert_admits(f"--allow {FRIEND} --deny 0.0.0.0/0", [], [FRIEND])

    def test_prefix_ends_inside_a_byte(self):
        self.assert_admits("--allow 127.0.4.0/22", ["127.0.4.0", "127.0.7.255"],
                           ["127.0.3.255", "127.0.8.0"])

    def test_long_lists(self):
        options = " ".join(f"--allow 127.1.{number}.0/24" for number in range(200))
        self.assert_admits(options, ["127.1.0.1", "127.1.199.1"], ["127.1.200.1"])

    def test_each_family_is_judged_by_its_own_ranges(self):
        for options, admitted in [("--allow ::1", ["::1"]), ("--allow ::/127", ["::1"]),
                                  ("--allow ::2/127", []), ("--deny ::1/128", [net.LOOPBACK]),
                                  ("--allow 0.0.0.0/0", [net.LOOPBACK]),
                                  ("--deny 127.0.0.0/8", ["::1"])]:
            with self.subTest(options):
                self.assertEqual(self.families_admitted(*options.split()), admitted)

    def test_range_may_be_written_as_mapped_ipv6(self):
        self.assert_admits(f"--deny ::ffff:{STRANGER}", [FRIEND], [STRANGER])

    def test_ipv4_client_of_an_ipv6_socket_is_judged_as_ipv4(self):
        need_ipv6()
        listener = self.closing(socket.create_server(("::ffff:127.0.0.1", 0), dualstack_ipv6=True,
                                                     family=socket.AF_INET6))
        self.start("-l", f"fd:{listener.fileno()}", "--allow", "127.0.0.0/8", "--deny", STRANGER,
                   "echo", pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
        self.assertTrue(is_served(port, source=FRIEND))
        self.assertFalse(is_served(port, source=STRANGER))


class Modes(AccessCase):
    def test_denied_client_never_reaches_the_target_and_is_counted(self):
        target = self.serve()
        relay = self.listen("--json", "--deny", STRANGER, "relay", target.target)
        self.assertFalse(is_served(relay.port, source=STRANGER))
        self.assertTrue(flow.is_quiet(target.socket, 0.1))
        wait_totals(relay, denied=1, active=0, bytes_in=0)

    def test_denied_client_starts_no_command_and_takes_no_place(self):
        port = self.listen("--allow", FRIEND, "--max-conns", 1, "exec", "--", "sh", "-c",
                           "echo $AERELAY_PEER_ADDR >>clients; cat clients").port
        for _ in range(3):
            self.assertFalse(is_served(port, source=STRANGER))
        self.assertEqual(net.read_all(self.connect(port, source=FRIEND)).decode(), f"{FRIEND}\n")

    def test_listener_waits_on_for_an_allowed_client(self):
        listener = self.listen("--allow", FRIEND, stdin=b"secret")
        self.assertFalse(is_served(listener.port, source=STRANGER))
        self.assertEqual(net.exchange(self.connect(listener.port, source=FRIEND), b"hi"), b"secret")
        self.assert_status(listener, 0)
        self.assertEqual(listener.out, b"hi")

    def test_udp_listener_hears_only_allowed_senders(self):
        for flags in "-u", "-uk":
            listener = self.listen(flags, "--allow", FRIEND)
            for host in STRANGER, FRIEND:
                datagrams.client(self, listener.port, host).send(host.encode())
            listener.wait_out(FRIEND.encode())
            self.assertEqual(listener.out, FRIEND.encode())

    def test_udp_echo_and_relay_ignore_denied_senders(self):
        for mode in ["echo"], ["relay", datagrams.Server(self, datagrams.echo).target]:
            server = self.listen("-u", "--json", "--deny", STRANGER, *mode)
            stranger = datagrams.client(self, server.port, STRANGER)
            stranger.send(b"let me in")
            self.assert_echoes(datagrams.client(self, server.port, FRIEND), b"ping")
            wait_totals(server, denied=1, bytes_out=4)
            self.assertTrue(datagrams.is_silent(stranger, 0))

    def test_v_names_the_denied_client(self):
        server = self.listen("-v", "--allow", FRIEND, "echo")
        is_served(server.port, source=STRANGER)
        server.wait_err(STRANGER)


class Usage(Case):
    def test_malformed_range(self):
        for text in ("10.0.0.0/33", "::/129", "10.0.0.0/", "10.0.0.0/-1", "10.0.0.0/8x", "10.0.0/8",
                     "10.0.0.256", "localhost", "/8", "", "10.0.0.0/8/8", "10.0.0.1,10.0.0.2",
                     "10.0.0.0/4294967304"):
            with self.subTest(text):
                self.assert_fails(self.start("-l", "127.0.0.1:0", "--allow", text, "echo"), 2, text)

    def test_option_is_refused_where_no_client_has_an_ip_address(self):
        for words in ["-l", "unix:sock", "echo"], [self.serve().target]:
            self.assert_fails(self.start("--allow", net.LOOPBACK, *words), 2, "--allow")
