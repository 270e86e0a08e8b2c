"""--starttls, in checks and in connect mode, against fake servers."""

from support import net, proxies
from support.scripts import (LINE, UPGRADE, ScriptCase, close, mysql_error, mysql_greeting,
                             postgres_error, read_mysql_packet, read_postgres_start, script)
from support.tls import TlsCase, trust

SMTP = [b"220 hi\r\n", LINE, b"250-mail.test\r\n250-StartTLS\r\n250 SIZE\r\n", LINE]
DENIED = mysql_error(3, 1045, b"#28000Access denied")

# The steps before the consent, the consent, and the steps of a check after the handshake.
UPGRADES = {
    "smtp": (SMTP, b"220 go\r\n", [LINE, b"221 bye\r\n"]),
    "imap": ([b"* OK hi\r\n", LINE], b"* CAPABILITY x\r\na OK go\r\n",
             [LINE, b"* BYE\r\na OK\r\n"]),
    "pop3": ([b"+OK hi\r\n", LINE], b"+OK go\r\n", [LINE, b"+OK bye\r\n"]),
    "ftp": ([b"220-hi\r\nthere\r\n220 \r\n", LINE], b"234 go\r\n", [LINE, b"221 bye\r\n"]),
    "postgres": ([read_postgres_start], b"S",
                 [read_postgres_start, postgres_error(b"28000", b"no")]),
    "mysql": ([], mysql_greeting(offers_tls=True), [read_mysql_packet, DENIED]),
}


def upgrade(scheme):
    before, consent, _ = UPGRADES[scheme]
    return [*before, consent, *([read_mysql_packet] if scheme == "mysql" else []), UPGRADE]


class StartTls(TlsCase, ScriptCase):
    def setUp(self):
        super().setUp()
        self.options = ["--starttls", *trust()]

    def test_what_a_check_says(self):
        for scheme, said in [("smtp", [b"EHLO localhost\r\n", b"STARTTLS\r\n", b"QUIT\r\n"]),
                             ("imap", [b"a STARTTLS\r\n", b"a LOGOUT\r\n"]),
                             ("pop3", [b"STLS\r\n", b"QUIT\r\n"]),
                             ("ftp", [b"AUTH TLS\r\n", b"QUIT\r\n"])]:
            heard = self.assert_ready(f"{scheme}://HOST", *upgrade(scheme), *UPGRADES[scheme][2],
                                      options=self.options)
            self.assertEqual(heard, [*said, b""])

    def test_mysql_repeats_its_request_in_the_login(self):
        request, login, _ = self.assert_ready("mysql://HOST", *upgrade("mysql"), read_mysql_packet,
                                              DENIED, options=self.options)
        self.assertEqual((request[0], login[0], login[1][:32]), (1, 2, request[1]))

    def test_an_untrusted_mysql_is_seen_to_the_end_and_fails(self):
        for options, reason in ([], "unknown issuer"), (["--pin", "sha256:" + "0" * 64], "the pin"):
            server = self.assert_unready("mysql://app:secret@HOST", *upgrade("mysql"),
                                         read_mysql_packet, DENIED, reason=reason,
                                         options=["--starttls", *options])
            self.assertEqual(server.result()[1][1][32:41], b"aerelay\0\0")

    def test_the_service_is_asked_after_the_handshake(self):
        for scheme in UPGRADES:
            self.assert_unready(f"{scheme}://HOST", *upgrade(scheme), close, options=self.options,
                                reason="closed")
        self.assert_unready("postgres://HOST", *upgrade("postgres"),
                            postgres_error(b"57P03", b"starting up"), options=self.options,
                            reason="starting up")

    def test_connect_mode_carries_only_what_follows_the_handshake(self):
        for scheme in UPGRADES:
            with self.subTest(scheme):
                server = self.scripted(f"{scheme}://HOST", *upgrade(scheme), LINE, b"pong", close)
                client = self.aerelay(*self.options, server.url, stdin=b"ping\n")
                self.assertEqual((client.status, client.out), (0, b"pong"), str(client))
                self.assertEqual(server.result()[-3], b"ping\n")

    def test_a_relay_upgrades_its_target(self):
        server = self.scripted("smtp://HOST", *upgrade("smtp"), net.echo)
        self.assert_echoes(self.connect(self.listen(*self.options, "relay", server.url).port))

    def test_through_a_proxy(self):
        proxy = proxies.fake(self, "connect", script(*upgrade("smtp"), *UPGRADES["smtp"][2]))
        self.assert_passes(*self.options, *proxy.options, "smtp://server.test")
        self.assertEqual(proxy.requests, [proxies.Request("server.test", 25)])

    def test_the_certificate_is_verified(self):
        url = "smtp://" + self.serve(script(*upgrade("smtp"), certificate="wrong_name")).target
        self.assert_check_fails([*self.options, url], "wrong.test")
        self.assert_fails(self.aerelay(*self.options, url), 5, "wrong.test")

    def test_bytes_after_the_consent_fail(self):
        for scheme, (before, consent, _) in UPGRADES.items():
            server = self.assert_unready(f"{scheme}://HOST", *before, consent + b"250 injected\r\n",
                                         options=self.options, reason="between its consent")
            client = self.aerelay(*self.options, server.url, stdin=b"secret")
            self.assert_fails(client, 5, "between its consent")
            self.assertEqual(client.out, b"")

    def test_bytes_before_the_handshakes_answer_fail(self):
        self.assert_unready("smtp://HOST", *SMTP, b"220 go\r\n", lambda sock: sock.recv(1),
                            b"250 injected\r\n", options=self.options, reason="TLS")

    def test_a_server_without_it_fails_and_gets_no_data(self):
        for scheme, *steps in [("smtp", b"220 hi\r\n", LINE, b"250-a\r\n250 STARTTLSX\r\n"),
                               ("smtp", *SMTP, b"454 not now\r\n"),
                               ("imap", b"* PREAUTH\r\n", LINE, b"a BAD no\r\n"),
                               ("pop3", b"+OK\r\n", LINE, b"-ERR no\r\n"),
                               ("ftp", b"220 hi\r\n", LINE, b"502 no\r\n"),
                               ("postgres", read_postgres_start, b"N"),
                               ("mysql", mysql_greeting(), read_mysql_packet, DENIED)]:
            server = self.assert_unready(f"{scheme}://HOST", *steps, options=self.options,
                                         reason="doesn't offer TLS")
            self.assert_fails(self.aerelay(*self.options, server.url, stdin=b"secret"), 5, "offer")
            self.assertEqual(server.result(1)[-1], b"")

    def test_a_refusing_or_silent_server(self):
        self.assert_unready("smtp://HOST", b"421 busy\r\n", options=self.options, reason="421 busy")
        self.assert_unready("smtp://HOST", options=[*self.options, "-w", "100ms"],
                            reason="timed out")

    def test_min_validity_implies_it(self):
        steps = [*upgrade("pop3"), *UPGRADES["pop3"][2]]
        self.assert_ready("pop3://HOST", *steps, options=[*trust(), "--min-validity", "29d"])
        self.assert_unready("pop3://HOST", *steps, options=[*trust(), "--min-validity", "31d"],
                            reason="expires")

    def test_usage(self):
        target = self.closed_target()
        for words in ([target], [f"http://{target}"], [f"smtps://{target}"],
                      ["-z", f"smtp://{target}", target], ["-l", "127.0.0.1:0"]):
            self.assert_fails(self.aerelay("--starttls", *words), 2, "--starttls")
        self.assert_fails(self.aerelay(f"smtp://{target}"), 2, "--starttls")
        for plain in target, f"redis://{target}":
            self.assert_fails(self.aerelay("-z", "--min-validity", "1d", f"tls://{target}", plain),
                              2, "--min-validity", "no certificate")
        self.assert_fails(self.aerelay("-z", "--min-validity", "30", f"tls://{target}"), 2, "30d")
