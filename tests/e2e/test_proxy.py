"""-x, -X and -P, against proxies that the test plays."""

import contextlib
import signal
import socket
import termios
import time
import tty

from support import flow, net, ports, proxies, tls
from support.build import need, need_ipv6, need_linux, need_tls
from support.case import Case
from support.certs import identity
from support.data import MIB, payload
from support.proxies import GRANTED, PASSWORD_VARIABLE, REFUSED, Request
from support.resolver import Resolver
from support.terminal import CTRL_C, Terminal
from support.waiting import wait_until


class ProxyCase(Case):
    """Nothing listens on .target, so only a fake proxy can answer for it."""

    protocol = "5"

    def setUp(self):
        super().setUp()
        self.port = self.free_port()
        self.target = f"{net.LOOPBACK}:{self.port}"

    def proxy(self, *args, **options):
        return proxies.fake(self, self.protocol, *args, **options)

    def through(self, server, *args, **options):
        return self.aerelay("-X", self.protocol, "-x", server.target, *args, **options)

    def request_for(self, *args, **options):
        """What the proxy is asked for by a client that then gets its echo."""
        proxy = self.proxy()
        client = self.through(proxy, "-N", *args, stdin=b"ping", **options)
        self.assertEqual((client.status, client.out), (0, b"ping"), str(client))
        (request,) = proxy.requests
        return request

    def assert_reply_is_rejected(self, reply, *words):
        client = self.through(self.proxy(net.read_all, reply), self.target)
        self.assert_fails(client, 1, "proxy", *words)
        self.assertEqual(client.out, b"")
        return client


class EveryProtocol:
    def test_bulk_data_and_the_half_close_cross(self):
        data = payload(3 * MIB)
        client = self.through(self.proxy(), "-N", self.target, stdin=data)
        self.assert_status(client, 0)
        self.assert_same(client.out, data)

    def test_address_is_passed_on(self):
        self.assertEqual(self.request_for(self.target), Request(net.LOOPBACK, self.port))

    def test_the_proxy_resolves_the_name(self):
        resolver = Resolver(self)
        self.assertEqual(self.request_for("inner.test", 65535), Request("inner.test", 65535))
        self.assertEqual(resolver.lookups(), [])

    def test_data_that_comes_with_the_reply_is_kept(self):
        proxy = self.proxy(net.sends(b""), GRANTED[self.protocol] + b"\r\n\r\nbanner")
        self.assertEqual(self.through(proxy, self.target).out, b"\r\n\r\nbanner")

    def test_reply_may_come_byte_by_byte(self):
        def trickle(sock):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in GRANTED[self.protocol] + b"banner":
                sock.sendall(bytes([byte]))
                time.sleep(0.002)

        self.assertEqual(self.through(self.proxy(trickle, b""), self.target).out, b"banner")

    def test_refusal_is_status_1_and_no_input_was_sent(self):
        proxy = self.proxy(net.read_to_end, REFUSED[self.protocol])
        self.assert_fails(self.through(proxy, self.target, stdin=b"secret"), 1, self.port, "proxy")
        self.assertEqual(proxy.result()[0], b"")

    def test_reply_of_another_protocol_is_rejected(self):
        self.assert_reply_is_rejected(b"SSH-2.0-example\r\n\r\n")

    def test_hang_up_within_the_reply_is_status_1(self):
        for size in 0, 1, len(GRANTED[self.protocol]) - 1:
            proxy = self.proxy(net.sends(b""), GRANTED[self.protocol][:size])
            self.assert_fails(self.through(proxy, self.target), 1, "proxy")

    def test_stalled_proxy_is_status_4(self):
        self.assert_fails(self.through(self.serve(), "-w", "200ms", self.target), 4)

    def test_check_passes_only_if_the_proxy_grants_it(self):
        self.assert_status(self.through(self.proxy(), "-z", self.target), 0)
        refusing = self.proxy(reply=REFUSED[self.protocol])
        self.assert_status(self.through(refusing, "-z", self.target), 1)

    def test_relay_asks_once_for_each_client(self):
        proxy = self.proxy()
        relay = self.listen(*proxy.options, "relay", self.target)
        for _ in range(2):
            self.assert_echoes(self.connect(relay.port))
        self.assertEqual(proxy.requests, [Request(net.LOOPBACK, self.port)] * 2)

    def test_tls_verifies_the_target_and_not_the_proxy(self):
        need_tls()
        Resolver(self)
        context = tls.server_context("wrong_name")
        proxy = self.proxy(tls.serving(net.sends(b"hello"), context))
        client = self.through(proxy, *tls.trust(), "tls://wrong.test:443")
        self.assertEqual((client.status, client.out), (0, b"hello"), str(client))
        self.assert_fails(self.through(proxy, *tls.trust(), "tls://server.test:443"), 5)

    def test_host_name_cannot_add_to_the_request(self):
        Resolver(self)
        server = self.serve(net.read_to_end)
        for host in "a.test\r\nX-Added", "a.test\nb", "a.test b", "a" * 256:
            with self.subTest(host):
                self.assert_fails(self.through(server, "-w", 5, host, 80), 2)
        self.assertEqual(server.sessions, [])

    def test_port_has_a_default(self):
        need_linux()
        host = f"127.1.{self.port >> 8}.{self.port & 255}"
        proxy = None
        with contextlib.suppress(OSError):
            proxy = self.proxy(address=(host, self.default_port))
        need(proxy, "the well-known port is taken")
        self.assert_status(self.aerelay("-z", "-X", self.protocol, "-x", host, self.target), 0)


class WithPassword:
    def test_password_comes_from_the_environment(self):
        request = self.request_for("-P", "ann", self.target, env={PASSWORD_VARIABLE: "a:b c\xe9"})
        self.assertEqual((request.user, request.password), ("ann", "a:b c\xe9"))

    def test_passwords_of_every_length_modulo_3(self):
        for password in "x", "xy", "xyz", "x" * 255:
            request = self.request_for("-P", "ann", self.target, env={PASSWORD_VARIABLE: password})
            self.assertEqual(request.password, password)

    def test_password_is_not_sent_without_a_user(self):
        self.assertIsNone(self.request_for(self.target, env={PASSWORD_VARIABLE: "x"}).password)

    def test_password_is_in_no_log(self):
        self.env[PASSWORD_VARIABLE] = "hunter2"
        for reply in GRANTED, REFUSED:
            client = self.through(self.proxy(net.sends(b"data"), reply[self.protocol]), "-P", "ann",
                                  "-v", "--hexdump", self.target)
            self.assertIn(str(self.port), client.err)
            self.assertNotRegex(client.err, "hunter2|68 75 6e|YW5u|(?i:basic)")

    def test_ipv6_target(self):
        self.assertIn(self.request_for("::1", self.port).host, self.ipv6_loopback)


class Socks4(EveryProtocol, ProxyCase):
    protocol = "4"
    default_port = 1080

    def test_user_needs_no_password(self):
        self.assertEqual(self.request_for("-P", "ann", self.target).user, "ann")


class Socks5(EveryProtocol, WithPassword, ProxyCase):
    default_port = 1080
    ipv6_loopback = ["::1"]

    def test_is_the_default(self):
        self.assert_status(self.aerelay("-z", "-x", self.proxy().target, self.target), 0)

    def test_reply_may_hold_any_kind_of_address(self):
        for address in b"\4" + bytes(16), b"\3\0", b"\3\xff" + b"a" * 255:
            proxy = self.proxy(net.sends(b"banner"), b"\5\0\0" + address + bytes(2))
            self.assertEqual(self.through(proxy, self.target).out, b"banner")

    def test_unknown_kind_of_address_is_rejected(self):
        self.assert_reply_is_rejected(b"\5\0\0\x09" + bytes(6))

    def test_refusal_is_put_in_words(self):
        self.assert_reply_is_rejected(REFUSED["5"], "refused")
        self.assert_reply_is_rejected(b"\5\3\0\1" + bytes(6), "unreachable")
        self.assert_reply_is_rejected(b"\5\xff\0\1" + bytes(6))

    def test_demand_for_a_login_names_the_option(self):
        for method in b"\xff", b"\2":
            server = self.serve()
            client = self.start("-x", server.target, self.target)
            server.accept().sendall(b"\5" + method)
            self.assert_fails(client, 1, "-P")

    def test_overlong_password_is_not_cut_short(self):
        client = self.through(self.proxy(), "-P", "ann", self.target,
                              env={PASSWORD_VARIABLE: "x" * 256})
        self.assert_fails(client, 2, "password")


class HttpConnect(EveryProtocol, WithPassword, ProxyCase):
    protocol = "connect"
    default_port = 3128
    ipv6_loopback = ["[::1]"]

    def test_any_success_will_do(self):
        for reply in b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.1 204\r\n\r\n", b"HTTP/1.0 200 OK\n\n":
            client = self.through(self.proxy(net.sends(b"banner"), reply), self.target)
            self.assertEqual(client.out, b"banner", str(client))

    def test_status_is_quoted_without_control_characters(self):
        client = self.assert_reply_is_rejected(b"HTTP/1.1 502 Bad\x1b[2J 200\r\n\r\n", "502")
        self.assertNotIn("\x1b", client.err)

    def test_status_has_three_digits(self):
        self.assert_reply_is_rejected(b"HTTP/1.1 2000 OK\r\n\r\n")

    def test_reply_has_a_size_limit(self):
        for start in b"HTTP/1.1 200 ", b"HTTP/1.1 200 OK\r\nVia: ":
            self.assert_fails(self.through(self.proxy(flow.send_forever, start), self.target), 1,
                              "proxy")


class TheProxyItself(ProxyCase):
    def test_that_refuses_is_named_and_not_gone_around(self):
        port, server = self.free_port(), self.serve(net.read_all)
        self.assert_fails(self.aerelay("-x", f"{net.LOOPBACK}:{port}", server.target), 1, port,
                          "refused")
        self.assertEqual(server.sessions, [])

    def test_that_refuses_does_not_make_the_target_closed(self):
        self.assert_fails(self.aerelay("-z", "--closed", "-x", f"{net.LOOPBACK}:{self.free_port()}",
                                       self.target), 1, "proxy")

    def test_that_never_answers_is_status_4(self):
        self.assert_fails(self.aerelay("-w", "200ms", "-x",
                                       f"{net.LOOPBACK}:{ports.silent_port(self)}", self.target), 4)

    def test_is_looked_up_by_name(self):
        Resolver(self).set("proxy.test", net.LOOPBACK)
        port = self.proxy().port
        self.assert_status(self.aerelay("-z", "-x", f"proxy.test:{port}", self.target), 0)
        self.assert_fails(self.aerelay("-x", f"other.test:{port}", self.target), 3, "other.test")

    def test_on_ipv6(self):
        need_ipv6()
        self.assert_status(self.through(self.proxy(address=("::1", 0)), "-z", self.target), 0)

    def test_refusal_resets_the_client_of_a_relay(self):
        relay = self.listen(*self.proxy(reply=REFUSED["5"]).options, "relay", self.target)
        with self.assertRaises(ConnectionResetError):
            self.connect(relay.port).recv(1)


class Prompt(ProxyCase):
    def setUp(self):
        super().setUp()
        self.terminal = Terminal(self, echo=True)
        self.server = self.proxy()

    def prompted(self, *args, **options):
        process = self.start(*self.server.options, "-P", "ann", *args, **options,
                             **self.terminal.controlling())
        self.terminal.wait_screen("(?i)password")
        return process

    def echoes(self):
        return bool(termios.tcgetattr(self.terminal.slave)[tty.LFLAG] & termios.ECHO)

    def test_reads_the_terminal_without_echo_and_leaves_stdin_alone(self):
        client = self.prompted("-N", self.target, stdin=b"ping")
        self.terminal.type(b"hunter2\n")
        self.assert_status(client, 0)
        self.assertEqual((client.out, self.server.requests[0].password), (b"ping", "hunter2"))
        self.assertNotIn(b"hunter2", self.terminal.shown())
        self.assertTrue(self.echoes())

    def test_ctrl_c_gives_the_echo_back(self):
        client = self.prompted(self.target)
        wait_until(lambda: not self.echoes(), "the echo to be off")
        self.terminal.type(CTRL_C)
        self.assertIn(client.wait(), (-signal.SIGINT, 128 + signal.SIGINT))
        self.assertTrue(self.echoes())

    def test_relay_asks_once(self):
        relay = self.prompted("-l", f"{net.LOOPBACK}:0", "relay", self.target)
        self.terminal.type(b"hunter2\n")
        for _ in range(2):
            self.assert_echoes(self.connect(relay.port))
        self.assertEqual([request.password for request in self.server.requests], ["hunter2"] * 2)

    def test_without_a_terminal_the_variable_is_named(self):
        self.assert_fails(self.through(self.server, "-P", "ann", self.target), 2, PASSWORD_VARIABLE)


class BarePort(ProxyCase):
    """A relay that lends its credentials to every client is not published by accident."""

    def assert_private(self, *args):
        need_linux()
        Resolver(self)
        relay = self.start("-l", 0, *self.proxy().options, *args)
        self.assertFalse(net.accepts(("127.0.0.2", relay.port)))
        relay.wait_err("loopback")

    def test_proxy_password(self):
        self.env[PASSWORD_VARIABLE] = "hunter2"
        self.assert_private("-P", "ann", "relay", "inner.test:80")

    def test_client_certificate(self):
        need_tls()
        self.assert_private(*tls.client_options(), "--pin", identity("server").pin, "relay",
                            "tls://inner.test:443")


class Usage(ProxyCase):
    def rejected(self, line):
        """HERE in the line stands for .target."""
        run = self.aerelay("--dry-run", *line.replace("HERE", self.target).split())
        self.assert_fails(run, 2)
        return run

    def test_misuse(self):
        for line in ("-X 6 -x HERE HERE", "-x 127.0.0.1:0 HERE", "-x HERE -u HERE",
                     "-x HERE unix:sock", "-x HERE -l HERE", "-x HERE -l HERE echo",
                     "-zx HERE HERE udp://HERE"):
            with self.subTest(line):
                self.rejected(line)

    def test_password_on_the_command_line_is_refused_and_not_repeated(self):
        self.env[PASSWORD_VARIABLE] = "other"
        for line in ("-X connect -x HERE -P ann:hunter2 HERE", "-x ann:hunter2@HERE HERE",
                     "-x socks5://ann:hunter2@HERE HERE"):
            with self.subTest(line):
                self.assertNotIn("hunter2", self.rejected(line).err)
