"""nc's -F, -t, -r, -M, -m, -D and -X, and the flags of nc that aerelay lacks."""

import os
import socket
import sys

from support import datagrams, links, net, ports, proxies
from support.build import AERELAY, need, need_ipv6, need_linux, need_program
from support.case import Case
from support.data import MIB, payload
from support.flow import send_until_stalled
from support.network import private_loopback
from support.process import PIPE
from support.serving import Configured, rule
from support.tls import TlsCase
from support.waiting import PATIENCE, Background

IAC, DONT, DO, WONT, WILL = (bytes([code]) for code in range(255, 250, -1))
IP_RECVTTL, UDP_GRO = 12, 104


class Passing(Case):
    def start_passing(self, *args):
        ours, theirs = map(self.closing, socket.socketpair())
        ours.settimeout(PATIENCE)
        with theirs:
            return self.start("-F", *args, stdout=theirs), ours

    def passed_socket(self, *args):
        process, channel = self.start_passing(*args)
        message, (fd,), _, _ = socket.recv_fds(channel, 10, 1)
        self.assertEqual((message, os.get_blocking(fd)), (b"\0", True))
        self.assertEqual((process.wait(), process.err), (0, ""))
        sock = self.closing(socket.socket(fileno=fd))
        sock.settimeout(PATIENCE)
        return sock


class PassedSocket(Passing):
    def test_its_close_is_a_clean_end(self):
        for address in 0, self.tmp / "sock":
            server = self.serve(net.read_to_end, address)
            with self.passed_socket(server.target) as sock:
                sock.sendall(b"whole")
            self.assertEqual(server.result(), (b"whole", "eof"))

    def test_it_has_what_came_with_the_proxys_reply(self):
        for protocol, granted in proxies.GRANTED.items():
            with self.subTest(protocol):
                proxy = proxies.fake(self, protocol, reply=granted + b"SSH-2.0-early\r\n")
                sock = self.passed_socket(*proxy.options, "far.test", 22)
                self.assertEqual(net.exchange(sock, b"echo"), b"SSH-2.0-early\r\necho")

    def test_one_for_datagrams_keeps_them_apart(self):
        need_linux()
        server = datagrams.bound(self)
        sock = self.passed_socket("-u", *server.getsockname())
        self.assertEqual(sock.getpeername(), server.getsockname())
        self.assertEqual(sock.getsockopt(socket.IPPROTO_UDP, UDP_GRO), 0)

    def test_it_is_waited_for(self):
        port = self.free_port()
        process, channel = self.start_passing("-v", "--wait", "forever", net.LOOPBACK, port)
        process.wait_err("waiting")
        self.serve(net.echo, port)
        self.closing(socket.socket(fileno=socket.recv_fds(channel, 1, 1)[1][0]))
        self.assert_status(process, 0)

    def test_failed_connect_passes_nothing(self):
        refuser = proxies.fake(self, "5", reply=proxies.REFUSED["5"])
        for args, status in (([net.LOOPBACK, self.free_port()], 1),
                             ([*refuser.options, "far.test", 22], 1),
                             (["-w", "100ms", net.LOOPBACK, ports.silent_port(self)], 4),
                             (["--max-time", "100ms", net.LOOPBACK, ports.silent_port(self)], 4)):
            process, channel = self.start_passing(*args)
            self.assert_fails(process, status)
            self.assertEqual(channel.recv(1), b"")

    def test_receiver_that_has_left_is_a_failure(self):
        proxy = self.serve()
        process, channel = self.start_passing("-X", 4, "-x", proxy.target, "far.test", 22)
        channel.close()
        peer = proxy.accept()
        proxies.read_request("4", peer)
        peer.sendall(proxies.GRANTED["4"])
        self.assert_fails(process, 6, "can't pass the socket")
        self.assertEqual(net.read_to_end(peer), (b"", "reset"))

    def test_stdout_must_be_a_unix_socket(self):
        server = self.serve()
        self.assert_fails(self.aerelay("-F", server.target), 2, "Unix socket")
        self.assert_fails(self.aerelay("-F", server.target, stdout=self.connect(server.port)), 2,
                          "Unix socket")

    def test_what_needs_the_data_is_refused(self):
        for line in ("tls://db.test:1", "--send x db.test 1", "--hexdump db.test 1", "-l 1",
                     "-z db.test 1", "db.test:1 relay db.test:2"):
            self.assert_fails(self.aerelay("--dry-run", "-F", *line.split()), 2, "-F")


class Telnet(Case):
    def test_answers_and_output_are_those_of_nc(self):
        said = b"a" + IAC + DO + b"\1" + IAC + WILL + b"\3" + IAC + b"\xfa\x18\1" + IAC + b"\xf0b"
        for program in need_program("nc.openbsd"), AERELAY:
            server = self.serve()
            process = self.spawn(program, "-t", net.LOOPBACK, server.port, stdin=PIPE)
            peer = server.accept()
            peer.sendall(said)
            self.assertEqual(net.read_exactly(peer, 6), IAC + WONT + b"\1" + IAC + DONT + b"\3")
            process.wait_out(said)

    def test_commands_may_be_split_anywhere(self):
        process, peer = links.connecting(self, "-dt")
        said = (IAC + DO + IAC + IAC + IAC + DO + b"x" + IAC + WONT + b"\1" + IAC + DONT + IAC
                + WILL + IAC + WILL + b"\3")
        for count in range(1, len(said) + 1):
            peer.sendall(said[count - 1:count])
            process.wait_out(said[:count])
        self.assertEqual(net.exchange(peer, b""), IAC + WONT + IAC + IAC + DONT + b"\3")

    def test_listener_answers_too(self):
        _, client = links.listening(self, "-dt")
        self.assertEqual(net.exchange(client, IAC + WILL + b"\1"), IAC + DONT + b"\1")

    def test_nothing_is_sent_after_a_half_close(self):
        process, peer = links.connecting(self, "-Nt", stdin=b"bye")
        self.assertEqual(net.read_all(peer), b"bye")
        net.send_and_shut(peer, IAC + DO + b"\1")
        self.assertEqual((process.wait(), process.out), (0, IAC + DO + b"\1"))

    def test_peer_that_reads_late_gets_every_answer(self):
        process, peer = links.connecting(self, "-dt", "-O", "4k", "-I", "16k")
        requests = (IAC + DO + b"\1") * (MIB // 2)
        rest = send_until_stalled(peer, requests)
        self.assert_same(net.exchange(peer, rest), requests.replace(DO, WONT))
        self.assert_status(process, 0)


class TelnetOverTls(TlsCase):
    def test_answers_never_cut_into_a_write_that_is_held_up(self):
        data = payload(MIB).replace(IAC, b"-")
        process = self.listen_tls("-t", "-O", "4k", stdin=PIPE)
        client = self.connect_tls(process.port)
        Background(process.write, data)
        got = b""
        for _ in range(32):
            client.sendall(IAC + DO + b"\1")
            got += net.read_exactly(client, MIB // 32)
        got += net.read_exactly(client, 3 * 32)
        self.assert_same(got.replace(IAC + WONT + b"\1", b""), data)


class RandomOrder(Case):
    def test_every_port_is_tried_once_and_reported_in_order(self):
        proxy = proxies.fake(self, "4", handler=net.read_to_end)
        check = self.start_in_shell('ulimit -n 19 && exec "$@"', "-zrv", *proxy.options,
                                    "far.test", "101-130")
        self.assert_status(check, 0)
        tried, every = [request.port for request in proxy.requests], list(range(101, 131))
        self.assertEqual(sorted(tried), every)
        self.assertGreater(sum(a > b for a, b in zip(tried, tried[1:])), 5)
        self.assertEqual([int(line.split()[3]) for line in check.err.splitlines()], every)


class HopLimits(Passing):
    def test_ttl_reaches_the_peer(self):
        need_linux()
        server = datagrams.bound(self)
        server.setsockopt(socket.IPPROTO_IP, IP_RECVTTL, 1)
        self.start("-uM7", *server.getsockname(), stdin=b"x")
        self.assertEqual(int.from_bytes(server.recvmsg(1, 64)[1][0][2], sys.byteorder), 7)

    def test_only_a_client_with_enough_hops_left_is_heard(self):
        need_linux()
        need_ipv6()
        for host in net.LOOPBACK, "[::1]":
            target = f"{host}:{self.start('-m', 200, '-l', f'{host}:0', 'echo').port}"
            self.assert_fails(self.aerelay("-M199", "-w", "100ms", target), 4)
            self.assertEqual(self.aerelay("-NM200", target, stdin=b"ping").out, b"ping")

    def test_reload_takes_them_back(self):
        need_linux()
        port = self.free_port()
        server = Configured(self, [rule(port, "-M 7 -m 200 echo")])
        server.reload([rule(port, "echo")])
        server.process.wait_err("reloaded")
        self.assertEqual(self.aerelay("-Nm8", net.LOOPBACK, port, stdin=b"ping").out, b"ping")

    def test_bad_values(self):
        for option, word in ("-M 0", "0"), ("-M 256", "256"), ("-m 256", "256"), ("-um 9", "TCP"):
            self.assert_fails(self.aerelay("--dry-run", *option.split(), "db.test", 1), 2, word)


class SocketDebug(Passing):
    def test_it_is_set(self):
        with socket.socket() as sock:
            try:
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_DEBUG, 1)
            except PermissionError:
                need(False, "needs the privilege for SO_DEBUG")
        sock = self.passed_socket("-D", self.serve().target)
        self.assertTrue(sock.getsockopt(socket.SOL_SOCKET, socket.SO_DEBUG))

    def test_lack_of_the_privilege_is_named(self):
        private_loopback()
        for program in AERELAY, need_program("nc.openbsd"):
            self.assert_fails(self.spawn(program, "-zD", net.LOOPBACK, self.serve().port), 1,
                              "Permission denied")


class Words(Case):
    def test_proxy_type_in_any_letter_case(self):
        proxy = proxies.fake(self, "connect")
        for word in "CONNECT", "Connect":
            client = self.aerelay("-NX", word, "-x", proxy.target, "far.test", 1, stdin=b"ping")
            self.assertEqual(client.out, b"ping")

    def test_what_is_not_supported_says_so(self):
        for option in "-S", "-V 1", "-Z", "-vZ":
            self.assert_fails(self.aerelay(*option.split(), "db.test", 1), 2, "n't supported")
