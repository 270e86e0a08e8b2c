"""Listening with TLS: certificates, handshakes, resumption and reloads."""

import hashlib
import signal
import ssl

from support import net, procfs, tls
from support.build import is_sanitized, need
from support.certs import identity
from support.data import KIB, MIB, payload
from support.tls import TlsCase, trust
from support.waiting import wait_until

PIN = r"sha256:[0-9a-f]{64}"


class ServerCase(TlsCase):
    def admits(self, server, **options):
        """Whether a client gets its echo. TLS 1.3 refuses one only after its handshake."""
        try:
            client = self.connect_tls(server.port, **options)
            client.sendall(b"x")
            return client.recv(1) == b"x"
        except (ssl.SSLError, ConnectionError):
            return False


class Certificates(ServerCase):
    def test_echo_speaks_both_versions(self):
        server = self.listen_tls("echo")
        for version in tls.VERSIONS:
            self.assert_echoes(self.connect_tls(server.port, version=version))

    def test_tls_flag_covers_a_plain_address(self):
        self.assert_echoes(self.connect_tls(self.listen("--tls", *tls.server_options(),
                                                        "echo").port))

    def test_tls_flag_covers_a_unix_socket(self):
        server = self.start("--tls", *tls.server_options(), "-l", "unix:tls.sock", "echo")
        server.wait_err("Listening on")
        client = self.aerelay("--tls", *trust(), "--server-name", "server.test", "-N",
                              "unix:tls.sock", stdin=b"ping")
        self.assert_status(client, 0)
        self.assertEqual(client.out, b"ping")

    def test_key_may_be_in_the_certificate_file_in_either_order(self):
        parts = [path.read_text() for path in identity("server")[:2]]
        for order in parts, parts[::-1]:
            both = self.file("both.pem", "".join(order))
            self.assertTrue(self.admits(self.listen_tls("echo", credentials=["--cert", both])))

    def test_whole_chain_is_sent(self):
        middle = self.issue("middle", identity("ca"), "basicConstraints=critical,CA:TRUE",
                            "keyUsage=keyCertSign")
        leaf = self.issue("leaf", middle, "subjectAltName=DNS:localhost", key="rsa:2048")
        chain = self.file("chain.pem", leaf.cert.read_text() + middle.cert.read_text())
        server = self.listen_tls("echo", credentials=["--cert", chain, "--key", leaf.key])
        self.assertEqual(self.connect_tls(server.port).peer_name(), "leaf")

    def test_throwaway_certificate_has_the_printed_pin(self):
        server = self.listen_tls("echo", credentials=[])
        shown = self.connect_tls(server.port, ca=None).state.getpeercert(binary_form=True)
        self.assertEqual(server.wait_err(PIN)[0], f"sha256:{hashlib.sha256(shown).hexdigest()}")

    def test_throwaway_certificate_is_new_each_time(self):
        pins = {self.listen_tls(credentials=[]).wait_err(PIN)[0] for _ in range(2)}
        self.assertEqual(len(pins), 2)

    def test_two_commands_move_a_file(self):
        data = payload(3 * MIB)
        receiver = self.listen_tls(credentials=[])
        with self.file("data", data).open("rb") as source:
            sender = self.aerelay("-N", "--pin", receiver.wait_err(PIN)[0],
                                  f"tls://127.0.0.1:{receiver.port}", stdin=source)
        self.assert_status(sender, 0)
        self.assert_status(receiver, 0)
        self.assert_same(receiver.out, data)

    def test_client_ca_admits_only_its_own_clients(self):
        self.env["SSL_CERT_FILE"] = identity("other_ca").cert
        server = self.listen_tls("--client-ca", identity("ca").cert, "echo")
        for version in tls.VERSIONS:
            admitted = [name for name in (None, "other_client", "expired", "client")
                        if self.admits(server, name=name, version=version)]
            self.assertEqual(admitted, ["client"], version)

    def test_client_ca_works_with_a_throwaway_certificate(self):
        server = self.listen_tls("--client-ca", identity("ca").cert, "echo", credentials=[])
        self.assertFalse(self.admits(server, ca=None))
        self.assertTrue(self.admits(server, ca=None, name="client"))


class Handshakes(ServerCase):
    def test_stalled_handshakes_cost_others_nothing(self):
        server = self.listen_tls("echo")
        for start in b"", b"\x16", b"\x16\x03\x01\x02\x00\x01":
            self.connect(server.port).sendall(start)
        self.assertTrue(self.admits(server))
        self.assertTrue(procfs.is_idle(server))

    def test_stalled_handshake_times_out_but_an_idle_client_stays(self):
        server = self.listen_tls("--connect-timeout", "700ms", "echo")
        idle = self.connect_tls(server.port)
        self.assertEqual(net.read_to_end(self.connect(server.port))[0], b"")
        self.assert_echoes(idle)

    def test_plain_client_is_dropped_and_others_go_on(self):
        server = self.listen_tls("echo")
        plain = self.connect(server.port)
        plain.sendall(b"GET / HTTP/1.0\r\n\r\n")
        self.assertNotIn(b"GET", net.read_to_end(plain)[0])
        self.assertTrue(self.admits(server))

    def test_failed_handshakes_free_their_places(self):
        server = self.listen_tls("--max-conns", 1, "echo")
        self.connect(server.port).close()
        self.assertFalse(self.admits(server, ca="other_ca"))
        self.assertTrue(self.admits(server))

    def test_listener_for_one_client_reports_a_failed_handshake(self):
        server = self.listen_tls()
        self.connect(server.port).sendall(b"GET / HTTP/1.0\r\n\r\n")
        self.assert_fails(server, 5, "TLS")
        self.assertEqual(server.out, b"")

    def test_keep_listening_survives_a_failed_handshake(self):
        server = self.listen_tls("-k")
        self.assertFalse(self.admits(server, ca="other_ca"))
        net.send_and_shut(self.connect_tls(server.port), b"second")
        server.wait_out(b"second")

    def test_relay_dials_only_after_a_good_handshake(self):
        backend = self.serve()
        relay = self.listen_tls("--client-ca", identity("ca").cert, "relay", backend.target)
        self.connect(relay.port)
        for version in tls.VERSIONS:
            self.assertFalse(self.admits(relay, name="other_client", version=version))
        self.connect_tls(relay.port, name="client").sendall(b"first")
        self.assertEqual(net.read_exactly(backend.accept(), 5), b"first")

    def test_idle_connections_hold_no_record_buffers(self):
        need(not is_sanitized(), "a sanitizer distorts memory figures")
        server = self.listen_tls("echo")
        context = tls.client_context()

        def rss_after_more_clients(count):
            for _ in range(count):
                self.assert_echoes(self.connect_tls(server.port, context), bytes(48 * KIB))
            return procfs.rss(server)

        before = rss_after_more_clients(10)
        self.assertLess((rss_after_more_clients(100) - before) / 100, 32 * KIB)


class Resumption(ServerCase):
    def second_visit_is_resumed(self, server, **options):
        context = tls.client_context(**options)
        first = self.connect_tls(server.port, context)
        self.assertEqual(net.exchange(first, b"ping"), b"ping")
        second = self.connect_tls(server.port, context, first.state.session)
        self.assert_echoes(second)
        return second.state.session_reused

    def visit(self, relay):
        self.assertEqual(net.exchange(self.connect(relay.port), b"ping"), b"ping")

    def recording_backend(self, **options):
        def handler(connection):
            net.echo(connection)
            return connection.state.session_reused

        return self.serve_tls(handler, **options)

    def test_server_resumes(self):
        server = self.listen_tls("echo")
        for version in tls.VERSIONS:
            self.assertTrue(self.second_visit_is_resumed(server, version=version), version)

    def test_server_resumes_clients_with_certificates(self):
        server = self.listen_tls("--client-ca", identity("ca").cert, "echo")
        for version in tls.VERSIONS:
            self.assertTrue(self.second_visit_is_resumed(server, name="client", version=version))

    def test_relay_resumes_with_its_target(self):
        for version in tls.VERSIONS:
            backend = self.recording_backend(version=version)
            relay = self.listen(*trust(), "relay", backend.url)
            for _ in range(4):
                self.visit(relay)
            self.assertEqual([backend.result(n) for n in range(4)], [False, True, True, True])

    def test_ticket_of_one_target_does_not_vouch_for_another(self):
        """One server under two names, of which its certificate has only the first."""
        backend = self.recording_backend(
            name=self.issue("numeric", identity("ca"), "subjectAltName=IP:127.0.0.1"))
        relay = self.listen(*trust(), "--balance", "round-robin", "relay", backend.url,
                            f"tls://localhost:{backend.port}")
        for _ in range(2):
            self.visit(relay)
        with self.assertRaises(OSError):
            backend.result(1)

    def test_reload_drops_the_tickets_for_a_target(self):
        backend = self.recording_backend()
        roots = self.file("roots.pem", identity("ca").cert.read_text())
        relay = self.listen("--ca", roots, "relay", backend.url)
        self.visit(relay)
        roots.write_text(identity("other_ca").cert.read_text())
        relay.signal(signal.SIGHUP)

        def client_is_reset():
            try:
                return not net.exchange(self.connect(relay.port), b"ping")
            except OSError:
                return True

        wait_until(client_is_reset, "the relay to distrust its target")


class Reload(ServerCase):
    def setUp(self):
        super().setUp()
        self.install(cert="server", key="server", ca="ca")
        self.server = self.listen_tls("--client-ca", "ca.pem", "echo",
                                      credentials=["--cert", "own.pem", "--key", "own.key"])

    def install(self, cert, key, ca):
        self.file("own.pem", identity(cert).cert.read_text())
        self.file("own.key", identity(key).key.read_text())
        self.file("ca.pem", identity(ca).cert.read_text())

    def certificate_in_use(self):
        return self.connect_tls(self.server.port, name="client").peer_name()

    def admitted(self):
        return [name for name in ("client", "other_client") if self.admits(self.server, name=name)]

    def renew(self):
        self.install(cert="server2", key="server2", ca="other_ca")
        self.server.signal(signal.SIGHUP)
        wait_until(lambda: self.certificate_in_use() == "server2", "the new certificate")

    def test_new_certificate_and_ca_both_take_effect(self):
        self.assertEqual(self.admitted(), ["client"])
        self.renew()
        self.assertEqual(self.admitted(), ["other_client"])

    def test_open_connections_go_on(self):
        client = self.connect_tls(self.server.port, name="client")
        self.assert_echoes(client)
        self.renew()
        self.assert_echoes(client)

    def test_old_ticket_does_not_admit_a_client_of_the_old_ca(self):
        context = tls.client_context("client")
        client = self.connect_tls(self.server.port, context)
        self.assert_echoes(client)
        self.renew()
        self.assertFalse(self.admits(self.server, context=context, session=client.state.session))

    def test_bad_key_changes_nothing(self):
        self.renew()
        self.install(cert="server", key="client", ca="ca")
        self.server.signal(signal.SIGHUP)
        self.server.wait_err("match")
        self.assertEqual((self.certificate_in_use(), self.admitted()),
                         ("server2", ["other_client"]))

    def test_bad_ca_changes_nothing(self):
        self.file("ca.pem", "half written")
        self.server.signal(signal.SIGHUP)
        self.server.wait_err(r"ca\.pem")
        self.assertEqual((self.certificate_in_use(), self.admitted()), ("server", ["client"]))

    def test_throwaway_certificate_keeps_its_pin(self):
        """The new CA shows that the reload has happened."""
        server = self.listen_tls("--client-ca", "ca.pem", "echo", credentials=[])
        pin = server.wait_err(PIN)[0]
        self.install(cert="server", key="server", ca="other_ca")
        server.signal(signal.SIGHUP)
        wait_until(lambda: self.admits(server, ca=None, name="other_client"), "the new CA")
        client = self.aerelay("-N", "--pin", pin, *tls.client_options("other_client"),
                              f"tls://127.0.0.1:{server.port}")
        self.assert_status(client, 0)
