"""What each scheme asks, against fake servers. HTTP has a file of its own."""

import struct

from support import net, tls
from support.scripts import (LINE, ScriptCase, amqp_method, bson, close, dripped, mongodb_reply,
                             mysql_error, mysql_greeting, mysql_packet, postgres_error,
                             postgres_message, read_mongodb_message, read_mysql_packet,
                             read_postgres_start, reads, script)

PING = reads(b"PING\r\n")
MONGODB_OK = b"\x01ok\0" + struct.pack("<d", 1)
READY = {
    "http": b"HTTP/1.1 200 OK\r\n\r\n",
    "postgres": postgres_message(b"R", struct.pack("!I", 3)),
    "mysql": mysql_greeting() + mysql_error(2, 1045, b"#28000Access denied"),
    "redis": b"+PONG\r\n",
    "mongodb": mongodb_reply(MONGODB_OK),
    "amqp": amqp_method(10, b"\0\x09"),
    "smtp": b"220-mail.test\r\n220 ready\r\n",
    "ftp": b"220-hello\r\nfree text\r\n220 ready\r\n",
    "imap": b"* OK ready\r\n",
    "pop3": b"+OK ready\r\n",
    "ssh": b"notice\r\nSSH-2.0-Fake\r\n",
}


class EveryProtocol(ScriptCase):
    def test_a_reply_may_come_byte_by_byte(self):
        for scheme, reply in READY.items():
            with self.subTest(scheme):
                self.assert_ready(f"{scheme.upper()}://HOST", dripped(reply))

    def test_a_reply_that_lacks_its_last_byte_fails(self):
        for scheme, reply in READY.items():
            with self.subTest(scheme):
                self.assert_unready(f"{scheme}://HOST", reply[:-1], close, reason="closed")

    def test_a_silent_server_fails_in_time(self):
        target = self.open_target()
        status, results = self.results("-w", "100ms", *(f"{scheme}://{target}" for scheme in READY))
        self.assertEqual((status, len(results)), (1, len(READY)))
        for result in results:
            self.assertIn("timed out", result["error"])

    def test_no_service_passes_for_another(self):
        for scheme, reply in READY.items():
            target = self.serve(script(reply, close)).target
            _, results = self.results(*(f"{asked}://{target}" for asked in READY))
            passed = {asked for asked, result in zip(READY, results) if result["ok"]}
            self.assertEqual(passed, {"smtp", "ftp"} if scheme == "smtp" else {scheme})

    def test_an_echo_is_no_service(self):
        target = self.serve(net.echo).target
        _, results = self.results("-w", "200ms", *(f"{scheme}://{target}" for scheme in READY))
        self.assertEqual([result["ok"] for result in results], [False] * len(READY))

    def test_a_greeting_has_64_kib_at_most(self):
        line = b"220-" + b"x" * 1018 + b"\r\n"
        self.assert_ready("smtp://HOST", line * 63, line.replace(b"-", b" "))
        self.assert_unready("smtp://HOST", line * 64, b"220 \r\n", reason="64 KiB")
        for scheme, start in ("ssh", b""), ("redis", b"+"), ("imap", b"* OK "), ("ftp", b"220-\n"):
            self.assert_unready(f"{scheme}://HOST", start + b"x" * 65536, reason="64 KiB")

    def test_a_reason_is_escaped_and_cut(self):
        self.assert_unready("smtp://HOST", b"554 \x1b[2J\rno\xff" + b"!" * 5000 + b"\r\n",
                            reason=r"554 \x1b[2J\rno\xff!!!")

    def test_expect_searches_the_replies_of_a_service_that_is_ready(self):
        options = ["--expect", "mail.test"]
        self.assert_ready("smtp://HOST", READY["smtp"], options=options)
        self.assert_unready("smtp://HOST", b"220 other\r\n", options=options, reason="expected")
        self.assert_unready("smtp://HOST", b"421 mail.test\r\n", options=options, reason="421")

    def test_an_sql_scheme_may_name_a_driver(self):
        silent = self.serve().target
        for scheme in "postgresql+psycopg", "mysql+pymysql":
            self.assert_fails(self.start("-z", "-w", "0.2", f"{scheme}://{silent}/db"), 1,
                              "timed out")

    def test_send_and_other_schemes_are_plain_checks(self):
        self.assertEqual(self.assert_ready("redis://HOST", options=["--send", "hi"]), [b"hi"])
        for scheme in "tcp", "ws", "nats":
            self.assertEqual(self.assert_ready(f"{scheme}://HOST"), [b""])

    def test_closed_asks_nothing(self):
        server = self.assert_unready("http://HOST", options=["--closed"], reason="still open")
        self.assertEqual(server.result(), [b""])

    def test_wait_outlasts_a_service_that_is_not_ready(self):
        replies = [b"+PONG\r\n", b"-LOADING\r\n", b"-LOADING\r\n"]
        server = self.serve(lambda sock: script(PING, replies.pop())(sock))
        self.assert_passes("--wait", "forever", f"redis://{server.target}")
        self.assertEqual(replies, [])

    def test_credentials_are_never_printed(self):
        for scheme in READY:
            url = f"{scheme}://someone:hunter2@{self.serve(script(b'-', close)).target}"
            for options in ["-v"], ["--json"], ["--hexdump"], ["--repeat", 1]:
                check = self.aerelay("-z", *options, url)
                self.assertNotEqual(check.status, 0)
                self.assertNotRegex(check.err + check.out.decode(), "someone|hunter|c29tZW9uZ")


class OverTls(tls.TlsCase, ScriptCase):
    def test_schemes_with_an_s(self):
        for scheme in "http", "redis", "amqp", "smtp", "imap", "pop3":
            server = self.serve_tls(script(READY[scheme]))
            self.assert_passes(*tls.trust(), f"{scheme}s://{server.target}")
            server = self.serve_tls(script(b"nonsense\r\n"))
            self.assert_check_fails([*tls.trust(), f"{scheme}s://{server.target}"], "nonsense")


class Greetings(ScriptCase):
    def test_a_check_takes_its_leave(self):
        for scheme, words in [("smtp", b"QUIT\r\n"), ("ftp", b"QUIT\r\n"), ("pop3", b"QUIT\r\n"),
                              ("imap", b"a LOGOUT\r\n"), ("ssh", b"SSH-2.0-aerelay\r\n")]:
            self.assertEqual(self.assert_ready(f"{scheme}://HOST", READY[scheme]), [words])

    def test_refusals(self):
        for scheme, reason in [("smtp", "421 busy"), ("smtp", "554 never"), ("ftp", "421 full"),
                               ("ftp", "120 in 5 minutes"), ("imap", "* BYE going down"),
                               ("pop3", "-ERR locked"), ("ssh", "SSH-1.5-Old")]:
            self.assert_unready(f"{scheme}://HOST", f"{reason}\r\n".encode(), reason=reason)

    def test_only_the_last_line_ends_a_greeting(self):
        self.assert_unready("smtp://HOST", b"220-wait\r\n521 go away\r\n", reason="521 go away")
        self.assert_unready("ftp://HOST", b"220-a\r\n 220 b\r\n230 c\r\n", close, reason="closed")
        self.assert_ready("smtp://HOST", b"220\n")

    def test_imap_may_have_logged_us_in(self):
        self.assert_ready("imap://HOST", b"* PREAUTH welcome\r\n")

    def test_ssh_gives_its_reason_before_it_closes(self):
        self.assert_unready("ssh://HOST", LINE, b"Exceeded MaxStartups\r\n", close,
                            reason="Exceeded MaxStartups")


class Redis(ScriptCase):
    def test_noauth_passes_only_without_a_password(self):
        self.assert_ready("valkey://app@HOST", PING, b"-NOAUTH Authentication required.\r\n")
        self.assert_unready("redis://:pw@HOST", b"+OK\r\n", PING, b"-NOAUTH\r\n", reason="NOAUTH")

    def test_the_login_is_decoded(self):
        heard = self.assert_ready("redis://a%20b:%0d%0A%zz@HOST/1", b"+OK\r\n", PING, b"+PONG\r\n")
        self.assertEqual(heard[0], b"*3\r\n$4\r\nAUTH\r\n$3\r\na b\r\n$5\r\n\r\n%zz\r\n"
                                   b"*1\r\n$4\r\nPING\r\n")

    def test_errors(self):
        for reason in "LOADING the dataset", "MASTERDOWN Link is down", "ERR max number of clients":
            self.assert_unready("redis://HOST", PING, f"-{reason}\r\n".encode(), reason=reason)
        self.assert_unready("redis://:pw@HOST", b"-WRONGPASS no\r\n", reason="WRONGPASS")


class Postgres(ScriptCase):
    def test_user_and_database_are_sent_but_no_password(self):
        heard = self.assert_ready("postgresql://a%40b:pw@HOST/my%20db?sslmode=disable",
                                  read_postgres_start, READY["postgres"])
        self.assertEqual(heard, [b"\0\3\0\0user\0a@b\0database\0my db\0"
                                 b"application_name\0aerelay\0\0", b""])

    def test_a_trusted_session_is_ended(self):
        heard = self.assert_ready(
            "postgres://HOST", read_postgres_start, postgres_message(b"R", bytes(4)),
            postgres_message(b"S", b"a\0b\0"), postgres_message(b"Z", b"I"))
        self.assertEqual(heard[1], b"X\0\0\0\4")

    def test_a_refused_user_is_ready_and_a_refusing_server_is_not(self):
        for state in b"28000", b"28P01", b"3D000":
            self.assert_ready("postgres://HOST", read_postgres_start, postgres_error(state, b"no"))
        for state, reason in (b"57P03", "is starting up"), (b"53300", "too many clients"):
            self.assert_unready("postgres://HOST", postgres_error(state, reason.encode()),
                                reason=reason)
        self.assert_unready("postgres://HOST", b"Ecould not fork\n\0", reason="could not fork")


class MySql(ScriptCase):
    def test_the_handshake_is_finished_as_aerelay(self):
        login, proof, rest = self.assert_ready(
            "mariadb://root:pw@HOST/db", mysql_greeting(), read_mysql_packet,
            mysql_packet(2, b"\xfecaching_sha2_password\0" + b"c" * 20), read_mysql_packet,
            mysql_error(4, 1045, b"#28000Access denied"))
        self.assertEqual((login[0], login[1][32:41]), (1, b"aerelay\0\0"))
        self.assertEqual((proof, rest), ((3, b""), b""))

    def test_a_granted_login_quits(self):
        heard = self.assert_ready("mysql://HOST", mysql_greeting(), read_mysql_packet,
                                  mysql_packet(2, bytes(7)))
        self.assertEqual(heard[1], mysql_packet(0, b"\1"))

    def test_errors(self):
        self.assert_unready("mysql://HOST", mysql_error(0, 1129, b"Host is blocked"),
                            reason="Host is blocked (1129)")
        self.assert_unready("mysql://HOST", mysql_greeting(),
                            mysql_error(2, 1040, b"#08004Too many connections"),
                            reason=": Too many connections")
        self.assert_unready("mysql://HOST", mysql_greeting(), mysql_packet(2, b"\1x") * 20,
                            reason="neither granted nor denied")


class MongoDb(ScriptCase):
    def test_hello(self):
        heard = self.assert_ready("mongodb://HOST", read_mongodb_message,
                                  mongodb_reply(b"\x08isWritablePrimary\0\0", b"\x10ok\0\1\0\0\0"))
        self.assertEqual(heard[0][17:], bson(b"\x10hello\0\1\0\0\0", b"\x02$db\0\6\0\0\0admin\0"))

    def test_only_the_outermost_ok_counts(self):
        reply = mongodb_reply(b"\x03inner\0" + bson(MONGODB_OK), b"\x01ok\0" + bytes(8),
                              b"\x02errmsg\0\x0a\0\0\0quiescing\0")
        self.assert_unready("mongodb://HOST", reply, reason="quiescing")


class Amqp(ScriptCase):
    def test_the_header(self):
        self.assertEqual(self.assert_ready("amqp://HOST", READY["amqp"]), [b"AMQP\0\0\x09\1"])

    def test_refusals(self):
        self.assert_unready("amqp://HOST", b"AMQP\0\1\0\0", reason="AMQP 1-0-0")
        self.assert_unready("amqp://HOST", amqp_method(50, b"\1\x40\x0bmaintenance\0\0\0\0"),
                            reason="maintenance")
