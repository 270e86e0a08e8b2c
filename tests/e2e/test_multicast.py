"""Multicast and broadcast, between two network namespaces of the test's own."""

import socket
import struct
from pathlib import Path

from support import datagrams, net, network
from support.build import run_tool
from support.case import Case
from support.network import FAR_HOST, NEAR_HOST
from support.serving import Configured, wait_totals
from support.waiting import PATIENCE, wait_until

PORT = 1900
GROUP, GROUP6, LINK_GROUP6 = "239.255.255.250", "ff05::c", "ff02::c"
SIDE_HOST = "198.51.100.1"


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def url(host, port=PORT):
    return f"udp://[{host}]:{port}" if ":" in host else f"udp://{host}:{port}"


class MulticastCase(Case):
    """The interface "near" leads to the far host, and has the default route. "side" leads to
    nobody. On the far host are .senders by family, .members by group, and a .wildcard."""

    def setUp(self):
        network.private_loopback()
        super().setUp()
        Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
        with network.far_host():
            run_tool("ip", "address", "add", "2001:db8::2/64", "dev", "near", "nodad")
            self.senders = {family: self.sender(family, "near")
                            for family in (socket.AF_INET, socket.AF_INET6)}
            self.members = {group: self.member(group, "near")
                            for group in (GROUP, GROUP6, LINK_GROUP6)}
            self.wildcard = datagrams.bound(self, ("0.0.0.0", PORT + 1))
        for command in ("link add side type veth peer name unused", "link set unused up",
                        f"address add {SIDE_HOST}/24 dev side", "link set side up",
                        "address add 2001:db8::1/64 dev near nodad", "route add default dev near"):
            run_tool("ip", *command.split())
        wait_until(lambda: "state UP" in run_tool("ip", "link", "show", "near"), "the link")

    def open_socket(self, family):
        sock = self.closing(socket.socket(family, socket.SOCK_DGRAM))
        sock.settimeout(PATIENCE)
        return sock

    def sender(self, family, interface):
        sock, index = self.open_socket(family), socket.if_nametoindex(interface)
        if family == socket.AF_INET:
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, struct.pack("8xi", index))
        else:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_IF, index)
        return sock

    def member(self, group, interface, sharing=socket.SO_REUSEADDR):
        family, index = family_of(group), socket.if_nametoindex(interface)
        sock, raw = self.open_socket(family), socket.inet_pton(family, group)
        sock.setsockopt(socket.SOL_SOCKET, sharing, 1)
        if family == socket.AF_INET:
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                            raw + struct.pack("4xi", index))
            sock.bind((group, PORT))
        else:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP,
                            raw + struct.pack("i", index))
            sock.bind((group, PORT, 0, index))
        return sock

    def listener(self, *args):
        process = self.start("-vl", *args)
        process.wait_err("Listening on")
        return process

    def answer_twice(self, sock):
        """Answers the next datagram from two sources, of which neither is where it went."""
        data, asker = sock.recvfrom(100)
        sock.sendto(b"first " + data, asker)
        self.senders[sock.family].sendto(b"second " + data, asker)


class Listening(MulticastCase):
    def test_a_group_is_joined_and_every_sender_is_heard(self):
        for group, args in ((GROUP, []), (GROUP6, ["--interface", "near"]),
                            (LINK_GROUP6, ["--interface", "near"]), (f"{LINK_GROUP6}%near", [])):
            listener = self.listener(url(group, 0), "-W2", *args)
            group = group.partition("%")[0]
            self.senders[family_of(group)].sendto(b"far", (group, listener.port))
            listener.wait_out(b"far")
            self.sender(family_of(group), "near").sendto(b"near", (group, listener.port))
            self.assertEqual((listener.wait(), listener.out), (0, b"farnear"))

    def test_the_port_is_shared_with_other_programs(self):
        for sharing in socket.SO_REUSEADDR, socket.SO_REUSEPORT:
            other = self.member(GROUP, "near", sharing)
            listeners = [self.listener(url(GROUP), "-W1") for _ in range(2)]
            self.senders[socket.AF_INET].sendto(b"all", (GROUP, PORT))
            self.assertEqual([(one.wait(), one.out) for one in listeners], [(0, b"all")] * 2)
            self.assertEqual(other.recv(9), b"all")
            other.close()

    def test_only_the_chosen_interface_is_heard(self):
        for group in GROUP, GROUP6:
            listener = self.listener(url(group), "--interface", "side", "-W1")
            witness = self.member(group, "near")
            self.senders[family_of(group)].sendto(b"far", (group, PORT))
            self.assertEqual(witness.recv(9), b"far")
            self.sender(family_of(group), "side").sendto(b"side", (group, PORT))
            self.assertEqual((listener.wait(), listener.out), (0, b"side"))

    def test_echo_answers_from_the_hosts_own_address(self):
        self.listener(url(GROUP), "echo")
        self.senders[socket.AF_INET].sendto(b"anyone?", (GROUP, PORT))
        self.assertEqual(self.senders[socket.AF_INET].recvfrom(9), (b"anyone?", (NEAR_HOST, PORT)))

    def test_rules_join_on_several_interfaces_and_a_reload_moves_one(self):
        def rules(*interfaces):
            return [f"-l {url(GROUP)} --interface {name} echo" for name in interfaces]

        server = Configured(self, rules("side"))
        far, side = self.senders[socket.AF_INET], self.sender(socket.AF_INET, "side")
        for interfaces, askers in (["near"], [far]), (["side", "near"], [far, side]):
            server.reload(rules(*interfaces))
            for asker in askers:
                asker.sendto(b"?", (GROUP, PORT))
                self.assertEqual(asker.recv(9), b"?")

    def test_what_cannot_work_is_refused(self):
        for status, cause, *words in [(2, "--interface", "-l", url(LINK_GROUP6)),
                                      (1, "no such interface", "--interface", "x0", url(GROUP)),
                                      (2, "group", "--interface", "near", url(FAR_HOST)),
                                      (2, "datagrams", "--interface", "near", f"{GROUP}:9")]:
            with self.subTest(words):
                self.assert_fails(self.start(*words), status, cause)


class Asking(MulticastCase):
    def assert_hears_both(self, far_socket, *args):
        client = self.start("-W2", "-w20", *args, stdin=b"?")
        self.answer_twice(far_socket)
        self.assertEqual((client.wait(), client.out), (0, b"first ?second ?"), client)

    def test_a_client_of_a_group_hears_every_answer(self):
        self.assert_hears_both(self.members[GROUP], url(GROUP))
        for group in GROUP6, LINK_GROUP6:
            self.assert_hears_both(self.members[group], "--interface", "near", url(group))

    def test_a_client_of_a_broadcast_address_hears_every_answer(self):
        for host in "192.0.2.255", "255.255.255.255":
            self.assert_hears_both(self.wildcard, "-b", url(host, PORT + 1))

    def test_k_has_any_client_hear_everyone_and_b_does_not(self):
        self.assert_hears_both(self.wildcard, "-k", url(FAR_HOST, PORT + 1))
        client = self.start("-b", "-W1", "-w20", url(FAR_HOST, PORT + 1), stdin=b"?")
        asker = self.wildcard.recvfrom(9)[1]
        self.senders[socket.AF_INET].sendto(b"stranger", asker)
        self.wildcard.sendto(b"peer", asker)
        self.assertEqual((client.wait(), client.out), (0, b"peer"))

    def test_the_interface_is_chosen_against_the_route(self):
        run_tool("ip", "route", "replace", "default", "dev", "side")
        self.assert_hears_both(self.members[GROUP], "--interface", "near", url(GROUP))
        self.assert_hears_both(self.members[GROUP], "-s", NEAR_HOST, url(GROUP))
        self.assert_hears_both(self.wildcard, "-b", "--interface", "near",
                               url("255.255.255.255", PORT + 1))

    def test_a_check_hears_an_answer(self):
        check = self.start("-z", "--send", "?", "--expect", "second", url(GROUP))
        self.answer_twice(self.members[GROUP])
        self.assert_status(check, 0)

    def test_a_flow_to_a_group_passes_every_answer_on(self):
        client = datagrams.client(self, self.listen("-u", "relay", url(GROUP)).port)
        client.send(b"?")
        self.answer_twice(self.members[GROUP])
        self.assertEqual(datagrams.receive(client, 2), [b"first ?", b"second ?"])


class Loops(MulticastCase):
    def assert_forwarded_once(self, relay, send, far_socket, accepted):
        """The second datagram follows whatever came back of the first."""
        for data in b"one\n", b"two\n":
            send(data)
            self.assertEqual(far_socket.recv(9), data)
        wait_totals(relay, accepted=accepted, dropped=0)
        self.assertTrue(datagrams.is_silent(far_socket, 0.05))

    def test_a_relay_to_its_own_group(self):
        for group in GROUP, GROUP6:
            relay = self.listener(url(group), "--json", "--interface", "near", "relay", url(group))
            sender, member = self.senders[family_of(group)], self.members[group]

            def send(data):
                sender.sendto(data, (group, PORT))
                self.assertEqual(member.recv(9), data)

            self.assert_forwarded_once(relay, send, member, 1)

    def test_a_relay_to_a_broadcast_on_its_own_port(self):
        relay = self.listener(f"udp://:{PORT + 1}", "--json", "-b", "relay",
                              url("192.0.2.255", PORT + 1))
        self.assert_forwarded_once(relay, datagrams.client(self, PORT + 1).send, self.wildcard, 1)

    def test_two_rules_that_join_a_group_to_a_stream_both_ways(self):
        remote = self.serve()
        server = Configured(self, [f"-l {url(GROUP)} --lines relay {remote.target}",
                                   f"-l 127.0.0.1:7001 --lines relay {url(GROUP)}"],
                            "--json", "--workers", 2)
        client = self.connect(7001)
        self.assert_forwarded_once(server.process, client.sendall, self.members[GROUP], 1)
        self.senders[socket.AF_INET].sendto(b"far", (GROUP, PORT))
        self.assertEqual(net.read_through(remote.accept()), b"far\n")

    def test_another_host_may_use_the_port_that_a_flow_has(self):
        target = datagrams.Server(self)
        Configured(self, [f"-l {url(GROUP)} relay {target.target}",
                          f"-l udp://127.0.0.1:7001 relay {url(GROUP)}"])
        datagrams.client(self, 7001).send(b"own")
        sender = self.senders[socket.AF_INET]
        sender.bind((FAR_HOST, self.members[GROUP].recvfrom(9)[1][1]))
        sender.sendto(b"far", (GROUP, PORT))
        self.assertEqual(target.take()[0], b"far")
