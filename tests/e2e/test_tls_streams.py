"""Data over TLS, and the ways in which a TLS stream ends."""

import contextlib
import socket

from support import net, procfs, tls
from support.build import is_sanitized, need
from support.data import KIB, MIB, payload
from support.process import PIPE
from support.tls import TlsCase, trust
from support.waiting import Background, wait_until

DATA = payload(100 * KIB)
RECORD = payload(16 * KIB, seed=1)


class Connecting(TlsCase):
    def client_and_peer(self, *args, version=None, **options):
        server = self.serve()
        client = self.start(*trust(), "--tls", server.target, *args, **options)
        return client, self.accept_tls(server, version=version)

    def test_bulk_data_crosses_both_ways_at_once(self):
        data = payload(6 * MIB)
        for version in tls.VERSIONS:
            client = self.aerelay(*trust(), "-N", self.serve_tls(version=version).url, stdin=data)
            self.assert_status(client, 0)
            self.assert_same(client.out, data)

    def test_eof_on_stdin_sends_nothing(self):
        client, peer = self.client_and_peer(stdin=b"request")
        self.assertEqual(net.read_exactly(peer, 7), b"request")
        peer.raw.settimeout(0.2)
        self.assertRaises(socket.timeout, peer.recv, 1)
        net.send_and_shut(peer, DATA)
        self.assert_status(client, 0)
        self.assert_same(client.out, DATA)

    def test_half_close_is_a_close_notify_and_the_reply_still_comes(self):
        for version in tls.VERSIONS:
            client, peer = self.client_and_peer("-N", version=version, stdin=b"request")
            self.assertEqual(peer.read_to_end(), (b"request", "close_notify"))
            net.send_and_shut(peer, DATA)
            self.assert_status(client, 0)
            self.assert_same(client.out, DATA)

    def test_sending_goes_on_after_the_peers_close_notify(self):
        client, peer = self.client_and_peer("-N", stdin=PIPE, stdout=PIPE)
        peer.shutdown()
        self.assertEqual(Background(client.stdout.read).result(), b"")
        client.write(b"late")
        client.stdin.close()
        self.assertEqual(peer.read_to_end(), (b"late", "close_notify"))
        self.assert_status(client, 0)

    def test_finished_client_says_close_notify_without_half_close_option(self):
        client, peer = self.client_and_peer()
        net.send_and_shut(peer, b"bye")
        self.assertEqual(peer.read_to_end(), (b"", "close_notify"))
        self.assert_status(client, 0)

    def test_bare_fin_delivers_everything_and_is_status_6(self):
        for version in tls.VERSIONS:
            client, peer = self.client_and_peer(version=version)
            peer.sendall(DATA)
            peer.close()
            self.assert_fails(client, 6, "--tls-bare-eof")
            self.assert_same(client.out, DATA)

    def test_bare_eof_option_accepts_a_bare_fin(self):
        client, peer = self.client_and_peer("--tls-bare-eof")
        peer.sendall(DATA)
        peer.close()
        self.assert_status(client, 0)
        self.assert_same(client.out, DATA)

    def test_fin_inside_a_record_is_status_6_even_with_bare_eof_option(self):
        for kept in 2, 5, 100:
            with self.subTest(kept=kept):
                client, peer = self.client_and_peer("--tls-bare-eof")
                peer.raw.sendall(peer.encrypt(DATA) + peer.encrypt(RECORD)[:kept])
                peer.close()
                self.assert_fails(client, 6)
                self.assert_same(client.out, DATA)

    def test_reset_is_status_6_even_with_bare_eof_option(self):
        client, peer = self.client_and_peer("--tls-bare-eof")
        peer.sendall(b"partial")
        client.wait_out(b"partial")
        net.reset(peer.raw)
        self.assert_fails(client, 6, "reset")

    def test_damaged_record_fails_after_the_good_ones(self):
        client, peer = self.client_and_peer()
        peer.raw.sendall(peer.encrypt(DATA) + peer.encrypt(RECORD)[:-16] + bytes(16))
        self.assertIn(client.wait(), (5, 6), str(client))
        self.assert_same(client.out, DATA)

    def test_records_before_a_silence_are_delivered_at_once(self):
        client, peer = self.client_and_peer()
        peer.sendall(RECORD)
        client.wait_out(RECORD)
        peer.raw.sendall(b"".join(peer.encrypt(b"%d," % n) for n in range(3000)))
        client.wait_out(b",2999,")

    def test_records_before_a_silence_reach_a_slow_reader(self):
        client, peer = self.client_and_peer(stdout=PIPE)
        data = payload(2 * MIB) + RECORD
        Background(peer.sendall, data)
        self.assertTrue(procfs.is_idle(client, 1) or procfs.is_idle(client))
        received = bytearray()
        while len(received) < len(data):
            received += client.stdout.read(1000)
        self.assert_same(received, data)

    def test_half_a_record_causes_no_spin(self):
        client, peer = self.client_and_peer()
        wire = peer.encrypt(b"whole") + peer.encrypt(RECORD)
        peer.raw.sendall(wire[:-100])
        client.wait_out(b"whole")
        self.assertTrue(procfs.is_idle(client))
        peer.raw.sendall(wire[-100:])
        client.wait_out(RECORD)

    def test_part_of_a_record_outlasts_writes_the_other_way(self):
        client, peer = self.client_and_peer(stdin=PIPE)
        wire = peer.encrypt(RECORD)
        for start, end in ((0, 3), (3, 5), (5, 1000)):  # in the header, after it, in the body
            peer.raw.sendall(wire[start:end])
            for _ in range(2):
                client.write(b"ping")
                self.assertEqual(net.read_exactly(peer, 4), b"ping")
        peer.raw.sendall(wire[1000:])
        client.wait_out(RECORD)

    def test_sender_that_leaves_with_tickets_unread_loses_nothing(self):
        data = payload(4 * MIB)
        for option in "-q", "-w":
            client, peer = self.client_and_peer(option, 0, stdin=data)
            peer.sendall(b"greeting")
            received, ending = peer.read_to_end()
            self.assert_same(received, data)
            self.assertEqual(ending, "close_notify")
            self.assert_status(client, 0)

    def test_w0_leaves_although_the_server_keeps_talking(self):
        client, peer = self.client_and_peer("-w", 0, stdin=b"request")

        def talk():
            with contextlib.suppress(ConnectionError):
                peer.sendall(b"chatter")
            return not client.running()

        wait_until(talk, "the client to leave")
        self.assertEqual(client.status, 0)


class Listening(TlsCase):
    def test_file_is_served_with_close_notify(self):
        server = self.listen_tls(stdin=DATA)
        client = self.connect_tls(server.port)
        self.assertEqual(client.read_to_end(), (DATA, "close_notify"))
        client.shutdown()
        self.assert_status(server, 0)

    def test_upload_that_is_cut_off_is_status_6(self):
        for options, status in ([], 6), (["--tls-bare-eof"], 0):
            server = self.listen_tls(*options)
            client = self.connect_tls(server.port)
            net.send_and_shut(client.raw, client.encrypt(DATA))
            self.assert_status(server, status)
            self.assert_same(server.out, DATA)

    def test_sender_that_never_reads_loses_nothing(self):
        """Tickets that it left unread would turn its close into a reset."""
        data = payload(4 * MIB)
        server = self.listen_tls()
        client = self.connect_tls(server.port, version="1.3")
        net.send_and_shut(client, data)
        client.close()
        server.wait()
        self.assert_same(server.out, data)
        self.assert_status(server, 0)

    def test_sender_that_never_reads_loses_nothing_in_a_relay(self):
        data = payload(4 * MIB)
        backend = self.serve(net.read_to_end)
        client = self.connect_tls(self.listen_tls("relay", backend.target).port, version="1.3")
        net.send_and_shut(client, data)
        client.close()
        received, ending = backend.result()
        self.assert_same(received, data)
        self.assertEqual(ending, "eof")

    def test_echo_returns_bulk_data_and_the_close_notify(self):
        data = payload(6 * MIB)
        client = self.connect_tls(self.listen_tls("echo").port)
        self.assert_same(net.exchange(client, data), data)
        self.assertTrue(client.notified)

    def test_idle_clients_hold_no_record_buffer(self):
        need(not is_sanitized(), "a sanitizer distorts memory")
        server = self.listen_tls("--workers", 1, "echo")
        context = tls.client_context()
        sizes = []
        for _ in range(2):
            for _ in range(50):
                self.assert_echoes(self.connect_tls(server.port, context))
            sizes.append(int(procfs.status_field(server, "VmData")[0]) * KIB)
        self.assertLess((sizes[1] - sizes[0]) / 50, 26 * KIB)

    def test_exec_talks_through_tls(self):
        client = self.connect_tls(self.listen_tls("exec", "--", "cat").port)
        self.assert_same(net.exchange(client, DATA), DATA)
        self.assertTrue(client.notified)


class RelayTests:
    """Run for each pairing. `.secure` is a TLS end of the relay, and `.other` the opposite end."""

    def raw(self, end):
        return getattr(end, "raw", end)

    def assert_other_gets(self, data, ending):
        received, how = net.read_to_end(self.other)
        self.assert_same(received, data)
        self.assertEqual(how, ending)

    def test_half_close_passes_both_ways(self):
        data = payload(4 * MIB)
        for source, sink in (self.secure, self.other), (self.other, self.secure):
            sender = Background(net.send_and_shut, source, data)
            self.assert_same(net.read_all(sink), data)
            sender.result()
        self.assertTrue(self.secure.notified)

    def test_half_close_towards_tls_leaves_the_way_back_open(self):
        net.send_and_shut(self.other, b"request")
        self.assertEqual(self.secure.read_to_end(), (b"request", "close_notify"))
        net.send_and_shut(self.secure, DATA)
        self.assert_other_gets(DATA, "eof")

    def test_bare_fin_passes_as_a_reset(self):
        net.send_and_shut(self.secure.raw, self.secure.encrypt(DATA))
        self.assert_other_gets(DATA, "reset")

    def test_fin_inside_a_record_passes_as_a_reset(self):
        wire = self.secure.encrypt(DATA) + self.secure.encrypt(RECORD)[:100]
        net.send_and_shut(self.secure.raw, wire)
        self.assert_other_gets(DATA, "reset")

    def test_reset_from_tls_passes_after_the_data(self):
        self.secure.sendall(DATA[:KIB])
        net.reset(self.secure.raw)
        self.assert_other_gets(DATA[:KIB], "reset")

    def test_reset_towards_tls_has_no_close_notify(self):
        self.other.sendall(DATA[:KIB])
        net.reset(self.raw(self.other))
        self.assertEqual(self.secure.read_to_end(), (DATA[:KIB], "reset"))

    def test_one_record_before_a_silence_passes_at_once(self):
        for source, sink in (self.secure, self.other), (self.other, self.secure):
            source.sendall(RECORD)
            self.assert_same(net.read_exactly(sink, len(RECORD)), RECORD)

    def test_stalled_receiver_keeps_memory_flat_and_gets_everything(self):
        need(not is_sanitized(), "a sanitizer distorts memory figures")
        data = payload(MIB) * 24
        before = procfs.rss(self.relay)
        Background(self.secure.sendall, data)
        self.relay.wait_for(lambda: procfs.is_idle(self.relay), "a pause")
        self.assertLess(procfs.rss(self.relay) - before, 6 * MIB)
        self.assert_same(net.read_exactly(self.other, len(data)), data)

    def open_ends(self, relay, secure, other):
        """A round trip first, so that every handshake is over and every ticket read."""
        self.relay, self.secure, self.other = relay, secure, other
        for source, sink in (secure, other), (other, secure):
            self.raw(source).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            source.sendall(b"x")
            self.assertEqual(sink.recv(1), b"x")


class TlsToPlain(RelayTests, TlsCase):
    def setUp(self):
        super().setUp()
        backend = self.serve()
        relay = self.listen_tls("relay", backend.target)
        self.open_ends(relay, self.connect_tls(relay.port), backend.accept())


class PlainToTls(RelayTests, TlsCase):
    def setUp(self):
        super().setUp()
        backend = self.serve()
        relay = self.listen(*trust(), "relay", f"tls://{backend.target}")
        client = self.connect(relay.port)
        self.open_ends(relay, self.accept_tls(backend), client)


class TlsToTls(RelayTests, TlsCase):
    def setUp(self):
        super().setUp()
        backend = self.serve()
        relay = self.listen_tls(*trust(), "relay", f"tls://{backend.target}")
        self.open_ends(relay, self.connect_tls(relay.port), self.accept_tls(backend))


class RelayTargets(TlsCase):
    def test_untrusted_target_resets_the_client_and_is_logged(self):
        relay = self.listen(*trust(), "relay", self.serve_tls(name="expired").url)
        with self.assertRaises(ConnectionResetError):
            self.connect(relay.port).recv(1)
        relay.wait_err("expired")

    def test_failed_handshake_tries_the_next_target(self):
        relay = self.listen(*trust(), "relay", self.serve_tls(name="expired").url,
                            self.serve_tls().url)
        self.assert_echoes(self.connect(relay.port))

    def test_unreachable_target_resets_a_tls_client(self):
        relay = self.listen_tls("relay", f"127.0.0.1:{self.free_port()}")
        self.assertEqual(self.connect_tls(relay.port).read_to_end(), (b"", "reset"))

    def test_tunnel_of_two_relays_reaches_a_unix_socket(self):
        data = payload(4 * MIB)
        far = self.listen_tls("relay", self.serve(net.echo, self.tmp / "echo.sock").target)
        near = self.listen(*trust(), "relay", f"tls://127.0.0.1:{far.port}")
        transfers = [Background(net.exchange, self.connect(near.port), data) for _ in range(4)]
        for transfer in transfers:
            self.assert_same(transfer.result(), data)
