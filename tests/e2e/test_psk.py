"""--psk: a shared key in place of certificates."""

import secrets

from support import net
from support.build import need_program, need_tls
from support.case import Case
from support.data import MIB, payload
from support.process import PIPE


class SharedKey(Case):
    def setUp(self):
        super().setUp()
        need_tls()
        self.hex = secrets.token_hex(32)
        self.key = self.file("key", self.hex + "\n")

    def echo(self, *args):
        server = self.start("-l", "tls://127.0.0.1:0", *args, "echo")
        server.url = f"tls://127.0.0.1:{server.port}"
        return server

    def test_both_ends_with_the_key_talk_whatever_white_space_surrounds_it(self):
        for key in self.hex, "no hex, but a text that is long enough":
            server = self.echo("--psk", self.file("a", key))
            client = self.aerelay("-vN", "--psk", self.file("b", f"\r\n\t {key} \r\n"), server.url,
                                  stdin=payload(MIB))
            self.assert_status(client, 0)
            self.assert_same(client.out, payload(MIB))
            self.assertRegex(client.err, r"TLSv1\.3, cipher \w+, shared key")

    def test_a_wrong_key_is_status_5_on_both(self):
        server = self.start("-l", "tls://127.0.0.1:0", "--psk", self.key)
        client = self.aerelay("--psk", self.file("other", secrets.token_hex(32)),
                              f"tls://127.0.0.1:{server.port}", stdin=b"secret")
        for process in server, client:
            self.assert_fails(process, 5, "another shared key")
        self.assertEqual(server.out, b"")

    def test_neither_end_falls_back_to_a_certificate(self):
        self.assert_fails(self.aerelay("--psk", self.key, self.echo().url), 5, "has a certificate")
        server = self.echo("--psk", self.key)
        self.assert_fails(self.aerelay("--insecure", server.url), 5, "refused the TLS handshake")
        server.wait_err("has no shared key")

    def test_bad_files_and_options_are_refused(self):
        for status, words, *args in [
                (5, "fewer than 32", self.file("short", " " + "a" * 31 + "\n" * 9)),
                (5, "more than 512", self.file("long", "a" * 513)),
                (5, "too large", "/dev/zero"),
                (5, "No such file", "missing"),
                (5, "Is a directory", "."),
                (2, "--insecure can't be combined", self.key, "--insecure"),
                (2, "--ca can't be combined", self.key, "--ca", "ca.pem")]:
            self.assert_fails(self.aerelay("--dry-run", "tls://127.0.0.1:1", "--psk", *args),
                              status, words)
        self.assert_fails(self.aerelay("--psk", self.key, "127.0.0.1:1"), 2, "--psk needs")

    def test_a_bare_port_does_not_lend_the_key_to_the_world(self):
        relay = self.start("-l", "0", "--psk", self.key, "relay", "tls://192.0.2.1:1")
        relay.wait_err("on loopback only, since it lends a shared key")

    def test_a_relay_serves_one_client_after_another(self):
        relay = self.listen("--psk", self.key, "relay", self.echo("--psk", self.key).url)
        for _ in range(3):
            self.assertEqual(net.exchange(self.connect(relay.port), b"ping"), b"ping")

    def test_openssl_as_client_gets_an_ephemeral_exchange_even_if_it_would_do_without(self):
        server = self.echo("--psk", self.key)
        client = self.spawn(need_program("openssl"), "s_client", "-psk", self.hex,
                            "-allow_no_dhe_kex", "-connect", f"127.0.0.1:{server.port}", stdin=PIPE)
        client.write(b"marco\n")
        client.wait_out(b"marco\n")
        self.assertRegex(client.out, rb"Temp Key: |Negotiated TLS1.3 group: [A-Za-z]")

    def test_openssl_as_server(self):
        port = self.free_port()
        server = self.spawn(need_program("openssl"), "s_server", "-nocert", "-psk", self.hex,
                            "-psk_identity", "aerelay", "-rev", "-accept", f"127.0.0.1:{port}",
                            stdin=PIPE)
        server.wait_out(b"ACCEPT")
        client = self.aerelay("--psk", self.key, "--expect", "ocram", f"tls://127.0.0.1:{port}",
                              stdin=b"marco\n")
        self.assert_status(client, 0)
