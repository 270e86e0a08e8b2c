"""-z on TLS targets."""

from support import net, proxies, scripts, tls
from support.certs import identity
from support.checks import CheckCase
from support.resolver import Resolver
from support.tls import TlsCase, trust


class TlsCheck(TlsCase, CheckCase):
    def test_verified_handshake_passes_and_ends_with_close_notify(self):
        for version in tls.VERSIONS:
            server = self.serve_tls(tls.Connection.read_to_end, version=version)
            self.assert_passes(*trust(), server.url)
            self.assertEqual(server.result(), (b"", "close_notify"))

    def test_bad_certificate_is_status_1_with_the_reason(self):
        for name, word in (("expired", "expired"), ("wrong_name", "wrong.test"),
                           ("other_server", "issuer")):
            server = self.serve_tls(name=name)
            self.assert_check_fails([*trust(), server.url], server.port, word)

    def test_open_port_without_tls_fails(self):
        server = self.serve(net.read_all)
        self.assert_check_fails(["-w", "200ms", "--tls", server.target], server.port)

    def test_tls_url_is_verified(self):
        self.assert_passes(*trust(), f"wss://{self.serve_tls().target}/path?query")
        self.assert_check_fails([*trust(), f"https://{self.serve_tls(name='expired').target}/"],
                                "expired")

    def test_https_url_means_port_443(self):
        Resolver(self)
        proxy = proxies.fake(self, "5", tls.serving(net.read_all, tls.server_context()))
        self.assert_passes(*trust(), *proxy.options, "--send", "", "https://server.test/path")
        self.assertEqual(proxy.requests, [proxies.Request("server.test", 443)])

    def test_a_mongodb_url_may_ask_for_tls(self):
        reply = scripts.mongodb_reply(b"\x10ok\0\1\0\0\0")
        answer = scripts.script(scripts.read_mongodb_message, reply)
        plain = self.serve(answer).target
        secure = self.serve(tls.serving(answer, tls.server_context())).target
        for query in "tls=true", "appName=a&SSL=true&w=1":
            self.assert_passes(*trust(), f"mongodb://{secure}/?{query}")
        for query in "tls=false", "appName=tls=true", "":
            self.assert_passes(f"mongodb://{plain}/?{query}")

    def test_tls_and_plain_targets_mix(self):
        self.assert_passes(*trust(), self.open_target(), self.serve_tls().url)

    def test_send_and_expect_go_through_tls(self):
        self.assert_passes(*trust(), "--send", "ping", "--expect", "ping", self.serve_tls().url)

    def test_refused_client_certificate_fails(self):
        for version in tls.VERSIONS:
            options = [*trust(), "--hold", "20s",
                       self.serve_tls(net.sends(b"hello"), client_ca="ca", version=version).url]
            self.assert_passes(*options, *tls.client_options())
            self.assert_check_fails([*options, *tls.client_options("other_client")], "certificate")

    def test_connection_is_held_when_a_certificate_is_asked_for(self):
        server = self.serve_tls(client_ca="ca", version="1.3")
        status, (result,) = self.results(*trust(), *tls.client_options(), server.url)
        self.assertEqual(status, 0)
        self.assertGreaterEqual(result["ms"], 99)

    def test_tickets_are_no_data_for_hold(self):
        self.assert_check_fails([*trust(), "--hold", "20s",
                                 self.serve_tls(lambda _connection: None, version="1.3").url])

    def test_min_validity(self):
        url = self.serve_tls().url
        for way in trust(), ["--insecure"], ["--pin", identity("server").pin]:
            with self.subTest(way):
                self.assert_passes(*way, "--min-validity", "29d", url)
                self.assert_check_fails([*way, "--min-validity", "31d", url], "expires")

    def test_retries_never_resume(self):
        def handler(connection):
            connection.sendall(b"not yet")
            return connection.state.session_reused

        server = self.serve_tls(handler)
        self.start("-z", *trust(), "--wait", "forever", "--expect", "ready", server.url)
        self.assertEqual([server.result(n) for n in range(3)], [False] * 3)

    def test_wait_outlasts_a_bad_certificate(self):
        server = self.serve()
        check = self.start("-z", *trust(), "--wait", "forever", server.target, "--tls")
        with self.assertRaises(OSError):
            self.accept_tls(server, name="expired")
        self.accept_tls(server)
        self.assert_status(check, 0)

    def test_failed_handshake_is_no_closed_port(self):
        self.assert_check_fails(["--closed", self.serve_tls(name="expired").url])
