"""Connecting with TLS: what is verified, what is sent, and what a failure says."""

import ssl
import time
import warnings

from support import net, tls
from support.build import need_ipv6
from support.certs import identity
from support.resolver import Resolver
from support.tls import TlsCase, trust

GREETING = b"hello over TLS\n"


class ClientCase(TlsCase):
    def greeter(self, **options):
        return self.serve_tls(net.sends(GREETING), **options)

    def assert_greeted(self, *args, **options):
        client = self.aerelay(*args, **options)
        self.assert_status(client, 0)
        self.assertEqual((client.out, client.err), (GREETING, ""))

    def assert_rejected(self, args, *words):
        client = self.aerelay(*args)
        self.assert_fails(client, 5, *words)
        self.assertEqual(client.out, b"")
        return client


class Verification(ClientCase):
    def test_both_versions_connect(self):
        for version in tls.VERSIONS:
            with self.subTest(version):
                self.assert_greeted(*trust(), self.greeter(version=version).url)

    def test_every_way_to_write_the_address(self):
        port = self.greeter().port
        for address in (["--tls", "127.0.0.1", port], [f"localhost:{port}", "--tls"],
                        [f"tls://localhost:{port}"]):
            with self.subTest(address):
                self.assert_greeted(*trust(), *address)

    def test_ipv6_address_matches_the_certificate(self):
        need_ipv6()
        self.assert_greeted(*trust(), self.greeter(address=("::1", 0)).url)

    def test_system_roots_are_the_default(self):
        self.assert_greeted(self.greeter().url, env={"SSL_CERT_FILE": identity("ca").cert})

    def test_unknown_issuer_is_rejected_by_default(self):
        server = self.greeter()
        self.assert_rejected([server.url], server.port, "issuer")

    def test_ca_replaces_the_system_roots(self):
        self.env["SSL_CERT_FILE"] = identity("ca").cert
        self.assert_rejected([*trust("other_ca"), self.greeter().url], "issuer")

    def test_ca_file_may_hold_several_roots(self):
        roots = self.file("roots.pem", identity("other_ca").cert.read_text()
                          + identity("ca").cert.read_text())
        for name in "server", "other_server":
            self.assert_greeted("--ca", roots, self.greeter(name=name).url)

    def test_expired_certificate_is_rejected_with_its_date(self):
        self.assert_rejected([*trust(), self.greeter(name="expired").url], "expired", "2021")

    def test_wrong_name_is_rejected_with_the_names_it_has(self):
        port = self.greeter(name="wrong_name").port
        for host in "localhost", "127.0.0.1":
            self.assert_rejected([*trust(), f"tls://{host}:{port}"], host, "wrong.test")

    def test_server_name_is_the_name_verified(self):
        self.assert_greeted(*trust(), "--server-name", "wrong.test",
                            self.greeter(name="wrong_name").url)
        self.assert_rejected([*trust(), "--server-name", "other.test", self.greeter().url],
                             "other.test", "server.test")

    def test_wildcard_covers_one_label(self):
        wildcard = self.issue("wild", identity("ca"), "subjectAltName=DNS:*.pool.example.test")
        options = [*trust(), self.greeter(name=wildcard).url, "--server-name"]
        self.assert_greeted(*options, "a.pool.example.test")
        for name in "a.b.pool.example.test", "pool.example.test":
            self.assert_rejected([*options, name], "*.pool.example.test")

    def test_client_only_certificate_is_no_server_certificate(self):
        misused = self.issue("misused", identity("ca"), "subjectAltName=IP:127.0.0.1",
                             "extendedKeyUsage=clientAuth")
        self.assert_rejected([*trust(), self.greeter(name=misused).url], "certificate")

    def test_nothing_is_sent_to_an_unverified_server(self):
        server = self.serve_tls(net.read_all, name="other_server")
        self.assert_fails(self.aerelay(*trust(), server.url, stdin=b"secret"), 5)
        with self.assertRaises(OSError):
            server.result()

    def test_insecure_accepts_any_certificate(self):
        for name in "expired", "wrong_name", "other_server":
            with self.subTest(name):
                self.assert_greeted("--insecure", self.greeter(name=name).url)

    def test_pin_replaces_chain_and_name(self):
        self.assert_greeted("--pin", identity("wrong_name").pin,
                            self.greeter(name="wrong_name").url)

    def test_pin_may_be_in_upper_case(self):
        digest = identity("server").pin.removeprefix("sha256:")
        self.assert_greeted("--pin", f"sha256:{digest.upper()}", self.greeter().url)

    def test_wrong_pin_rejects_a_trusted_certificate(self):
        self.env["SSL_CERT_FILE"] = identity("ca").cert
        for version in tls.VERSIONS:
            server = self.greeter(version=version)
            self.assert_rejected(["--pin", identity("server2").pin, server.url], "pin")

    def test_pin_matches_only_the_first_certificate_of_a_chain(self):
        own = identity("other_server")
        chain = self.file("chain.pem", own.cert.read_text() + identity("server").cert.read_text())
        server = self.greeter(name=own._replace(cert=chain))
        self.assert_rejected(["--pin", identity("server").pin, server.url], "pin")


class Hello(ClientCase):
    def server_name_sent(self, host, *options):
        names = []
        context = tls.server_context()
        context.sni_callback = lambda _connection, name, _context: names.append(name)
        self.assert_greeted(*options, "--tls", host, self.greeter(context=context).port)
        return names[0]

    def test_host_name_is_sent(self):
        self.assertEqual(self.server_name_sent("localhost", *trust()), "localhost")

    def test_host_name_is_sent_without_verification_too(self):
        self.assertEqual(self.server_name_sent("localhost", "--insecure"), "localhost")

    def test_ip_address_is_not_sent(self):
        self.assertIsNone(self.server_name_sent("127.0.0.1", *trust()))

    def test_server_name_option_is_sent(self):
        sent = self.server_name_sent("127.0.0.1", *trust(), "--server-name", "server.test")
        self.assertEqual(sent, "server.test")

    def test_ip_address_as_server_name_is_not_sent(self):
        self.assertIsNone(self.server_name_sent("localhost", *trust(), "--server-name", "::1"))

    def test_final_dot_is_no_part_of_the_name(self):
        Resolver(self).set("server.test.", "127.0.0.1")
        self.assertEqual(self.server_name_sent("server.test.", *trust()), "server.test")

    def test_alpn_offers_every_protocol_of_the_list(self):
        for protocol in "h2", "http/1.1":
            server = self.serve_tls(lambda c: c.state.selected_alpn_protocol(), alpn=[protocol])
            self.assert_status(self.aerelay(*trust(), "--alpn", "h2,http/1.1", server.url), 0)
            self.assertEqual(server.result(), protocol)

    def test_verbose_shows_version_cipher_subject_and_expiry(self):
        for version in tls.VERSIONS:
            server = self.serve_tls(lambda c: c.state.cipher()[0], name="expired", version=version)
            client = self.aerelay("-v", "--insecure", server.url)
            self.assert_status(client, 0)
            self.assertRegex(client.err, rf"TLS ?v?{version}")
            self.assertRegex(client.err, r"CN ?= ?expired")
            self.assertIn(server.result(), client.err)
            self.assertIn("2021", client.err)


class ClientCertificates(ClientCase):
    def test_certificate_is_presented(self):
        for version in tls.VERSIONS:
            server = self.serve_tls(tls.Connection.peer_name, client_ca="ca", version=version)
            self.assert_status(self.aerelay(*trust(), *tls.client_options(), server.url), 0)
            self.assertEqual(server.result(), "client")

    def test_key_may_be_in_the_certificate_file(self):
        own = identity("client")
        both = self.file("both.pem", own.cert.read_text() + own.key.read_text())
        self.assert_greeted(*trust(), "--client-cert", both, self.greeter(client_ca="ca").url)

    def test_refusal_is_status_5_even_after_the_handshake_seemed_done(self):
        for version in tls.VERSIONS:
            for options in [], tls.client_options("other_client"):
                with self.subTest(version=version, options=options):
                    server = self.greeter(client_ca="ca", version=version)
                    self.assert_rejected([*trust(), *options, server.url], "certificate")

    def test_refusal_is_status_5_for_a_client_that_only_sends(self):
        server = self.greeter(client_ca="ca", version="1.3")
        for options, size in (["-N"], 10), (["-N"], 4_000_000), (["-q", "0"], 10):
            with self.subTest(options=options, size=size):
                self.assert_fails(self.aerelay(*trust(), *options, server.url, stdin=bytes(size)),
                                  5, "certificate")


class BrokenHandshakes(ClientCase):
    def test_peer_that_does_not_speak_tls_is_named(self):
        def plain(sock):
            sock.sendall(b"SSH-2.0-example\r\n")
            net.read_all(sock)

        client = self.assert_rejected([*trust(), "--tls", self.serve(plain).target])
        self.assertRegex(client.err, r"(not|n't) speak TLS")

    def test_hang_up_in_the_handshake_is_a_tls_failure(self):
        server = self.serve(lambda sock: sock.recv(1 << 16))
        self.assert_rejected([*trust(), "--tls", server.target], server.port)

    def test_refused_connection_is_no_tls_failure(self):
        client = self.aerelay(*trust(), f"tls://127.0.0.1:{self.free_port()}")
        self.assert_fails(client, 1, "refused")

    def test_stalled_handshake_times_out(self):
        server = self.serve(net.read_all)
        for option in "--connect-timeout", "-w":
            self.assert_fails(self.aerelay(*trust(), option, "200ms", "--tls", server.target), 4,
                              server.port)

    def test_handshake_may_arrive_in_pieces(self):
        class Trickle:
            def __init__(self, sock):
                self.recv, self._sock = sock.recv, sock

            def sendall(self, data):
                for start in range(0, len(data), 37):
                    self._sock.sendall(data[start:start + 37])
                    time.sleep(0.001)

        session = tls.serving(net.sends(GREETING), tls.server_context())
        server = self.serve(lambda sock: session(Trickle(sock)))
        self.assert_greeted(*trust(), "--tls", server.target)


class VersionFloor(ClientCase):
    """The system's configuration allows TLS 1.0 here, so that only aerelay's own floor is left."""

    def setUp(self):
        super().setUp()
        self.env.update(tls.system_settings(self, "MinProtocol = TLSv1",
                                            "CipherString = ALL:@SECLEVEL=0"))
        self.old_server, self.old_client = tls.server_context(), tls.client_context()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            for context in self.old_server, self.old_client:
                context.set_ciphers("ALL:@SECLEVEL=0")
                context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
        self.server = self.greeter(context=self.old_server)
        self.assertEqual(net.read_all(self.connect_tls(self.server.port, self.old_client)),
                         GREETING)

    def test_old_server_is_rejected(self):
        self.assert_rejected(["--insecure", self.server.url], "version")

    def test_old_client_is_rejected(self):
        with self.assertRaisesRegex(ssl.SSLError, "PROTOCOL_VERSION"):
            self.connect_tls(self.listen_tls("echo").port, self.old_client)
