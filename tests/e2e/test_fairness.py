"""One client, crowd or shortage never harms the other connections."""

import contextlib
import fcntl
import os
import resource
import select
import signal
import ssl

from support import build, links, net, procfs
from support.case import Case
from support.certs import identity
from support.data import payload
from support.flow import is_quiet, send_until_stalled
from support.network import drop_packets, private_loopback
from support.process import PIPE
from support.serving import Configured
from support.tls import TlsCase, client_context
from support.waiting import PATIENCE, Background, holds_for, wait_until

MIB = 1 << 20


def client_hello():
    output = ssl.MemoryBIO()
    client = client_context().wrap_bio(ssl.MemoryBIO(), output, server_hostname="localhost")
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    return output.read()


class Handshakes(TlsCase):
    def greet_at_once(self, server, ports, then=lambda: None):
        """Clients whose ClientHellos, and what `then` sends, all wait when the server looks."""
        before = procfs.socket_count(server)
        crowd = [self.connect(port) for port in ports]
        wait_until(lambda: procfs.socket_count(server) == before + len(crowd), "the accepts")
        server.signal(signal.SIGSTOP)
        wait_until(lambda: procfs.state(server) == "T", "the stop")
        hello = client_hello()
        for sock in crowd:
            sock.sendall(hello)
        then()
        server.signal(signal.SIGCONT)
        return crowd

    def test_an_open_connection_is_served_amid_a_crowd_of_them(self):
        own = self.issue("rsa", identity("ca"), "subjectAltName=DNS:localhost", key="rsa:3072")
        server = self.listen_tls("--workers", 1, "echo",
                                 credentials=["--cert", own.cert, "--key", own.key])
        talker = self.connect_tls(server.port)
        self.assert_echoes(talker)
        crowd = self.greet_at_once(server, [server.port] * 200, lambda: talker.sendall(b"ping"))
        self.assertEqual(net.read_exactly(talker, 4), b"ping")
        self.assertLess(len(select.select(crowd, [], [], 0)[0]), len(crowd))
        for sock in crowd:
            self.assertEqual(sock.recv(1), b"\x16")

    def test_a_crowd_at_one_rule_holds_up_no_handshake_of_the_others(self):
        own = self.issue("rsa", identity("ca"), "subjectAltName=DNS:localhost", key="rsa:3072")
        crowded, *others = ports = [self.free_port() for _ in range(4)]
        rules = [f"-l tls://{net.LOOPBACK}:{port} --cert {own.cert} --key {own.key} echo"
                 for port in ports]
        server = Configured(self, rules, "--workers", 1).process
        crowd = self.greet_at_once(server, [crowded] * 150 + others)
        # Rules may share a queue by chance, but hardly all of them.
        self.assertTrue(select.select(crowd[150:], [], [], PATIENCE)[0])
        self.assertLess(len(select.select(crowd[:150], [], [], 0)[0]), 150)

    def test_a_trickle_of_one_record_is_traffic(self):
        server = self.listen_tls("--idle-timeout", 1, "echo")
        client = self.connect_tls(server.port)
        record = client.encrypt(b"slow")
        for at in range(6):
            client.raw.sendall(record[at:at + 1])
            self.assertTrue(is_quiet(client.raw, 0.25))
        client.raw.sendall(record[6:])
        self.assertEqual(net.read_exactly(client, 4), b"slow")


class LargePipes(Case):
    def test_those_of_all_commands_stay_well_under_the_users_quota(self):
        build.need_linux()
        server = self.listen("exec", "--", "cat")
        data = payload(MIB)
        for _ in range(40):
            client = self.connect(server.port)
            sender = Background(client.sendall, data)
            self.assert_same(net.read_exactly(client, len(data)), data)
            sender.result()
        sizes = {}
        for fd, name in procfs.descriptors(server).items():
            with contextlib.suppress(FileNotFoundError):
                if name.startswith("pipe:"):
                    pipe = os.open(f"/proc/{server.pid}/fd/{fd}", os.O_RDONLY | os.O_NONBLOCK)
                    sizes[name] = fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)
                    os.close(pipe)
        self.assertGreaterEqual(len(sizes), 80)
        self.assertLess(sum(sizes.values()), 32 * MIB)


class ShortMemory(TlsCase):
    def setUp(self):
        super().setUp()
        build.need(not build.is_sanitized(), "a sanitizer needs its address space")

    def squeeze(self, server, room):
        size = int(procfs.status_field(server, "VmSize")[0]) * 1024 + room
        resource.prlimit(server.pid, resource.RLIMIT_AS, (size, size))

    def test_stalled_clients_take_no_healthy_connection_with_them(self):
        server = self.listen("--workers", 1, "-O", "4k", "-I", "4k", "echo")
        healthy, *stalled = (self.connect(server.port) for _ in range(13))
        for client in healthy, *stalled:
            self.assert_echoes(client)
        self.squeeze(server, 2 * MIB)
        for sender in [Background(send_until_stalled, c, bytes(8 * MIB)) for c in stalled]:
            sender.result()
        for _ in range(20):
            self.assert_echoes(healthy)

    def test_newcomers_give_way_until_there_is_room(self):
        server = self.listen_tls("--workers", 1, "echo")
        healthy = self.connect_tls(server.port)
        self.assert_echoes(healthy)
        self.squeeze(server, 7 * MIB)
        hello = client_hello()
        crowd = [self.connect(server.port) for _ in range(300)]
        for sock in crowd:
            with contextlib.suppress(ConnectionError):
                sock.sendall(hello)
        server.wait_err("Cannot allocate memory")
        self.assert_echoes(healthy, payload(20000))
        for sock in crowd:
            net.reset(sock)

        def connect():
            with contextlib.suppress(ConnectionError):
                return self.connect_tls(server.port)

        self.assert_echoes(wait_until(connect, "room for a newcomer"))


class VanishedPeer(Case):
    def setUp(self):
        private_loopback()
        super().setUp()
        with open("/proc/sys/net/ipv4/tcp_keepalive_probes", "w") as probes:
            probes.write("1")

    def test_with_bytes_unacknowledged_it_is_given_up_as_an_idle_one_is(self):
        client, backend = links.Relay(self, "--keepalive", 1).pair()
        drop_packets(client)
        backend.sendall(b"never acknowledged")
        self.assertEqual(net.read_to_end(backend), (b"", "reset"))

    def test_so_is_one_that_had_paused_reading(self):
        client, backend = links.Relay(self, "--keepalive", 1).pair()
        send_until_stalled(backend, bytes(64 * MIB))
        drop_packets(client)
        self.assertEqual(net.read_to_end(backend), (b"", "reset"))

    def test_a_sender_of_stdin_says_so(self):
        process, peer = links.connecting(self, "--keepalive", 1, stdin=PIPE)
        drop_packets(peer)
        process.write(b"never acknowledged")
        self.assert_fails(process, 6, "timed out")

    def test_one_that_answers_is_kept_however_long_it_pauses(self):
        client, backend = links.Relay(self, "--keepalive", 1).pair()
        data = payload(32 * MIB)
        size = len(data) - len(send_until_stalled(backend, data))
        self.assertTrue(is_quiet(backend, 4))
        self.assert_same(net.read_exactly(client, size), data[:size])


class Commands(Case):
    def test_the_whole_process_group_ends_with_a_broken_connection(self):
        build.need_linux()
        server = self.listen("exec", "--", "sh", "-c", "sleep 99 & echo $!")
        client = self.connect(server.port)
        stat = self.tmp / f"/proc/{int(net.read_through(client))}/stat"

        def runs():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                return stat.read_text().split()[2] != "Z"

        self.assertTrue(holds_for(runs, 0.1))
        net.reset(client)
        wait_until(lambda: not runs(), "the end of the grandchild")

    def test_none_gets_a_descriptor_of_a_crowd_that_is_being_accepted(self):
        build.need_linux()
        server = self.listen("--workers", 4, "exec", "--", "ls", "/proc/self/fd")
        for client in [self.connect(server.port) for _ in range(150)]:
            self.assertEqual(net.read_all(client), b"0\n1\n2\n3\n")


class Proxies(Case):
    def test_connect_skips_interim_replies(self):
        def proxy(sock):
            net.read_through(sock, b"\r\n\r\n")
            sock.sendall(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n"
                         b"HTTP/1.1 200 OK\r\n\r\ndata")

        run = self.aerelay("-X", "connect", "-x", self.serve(proxy).target, "far.test", 80)
        self.assertEqual((run.status, run.out), (0, b"data"))

    def test_the_v2_header_for_a_unix_client_is_local(self):
        target = self.serve()
        path = self.tmp / "socket"
        self.start("-l", path, "--send-proxy", "v2", "relay", target.target).wait_err("Listening")
        self.connect(path)
        self.assertEqual(net.read_exactly(target.accept(), 16)[12:], b"\x20\0\0\0")
