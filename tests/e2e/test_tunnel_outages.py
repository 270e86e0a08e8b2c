"""tunnel://: restarts, dead links, strangers, and real programs through a NAT."""

import select
import signal
import socket
import time

from support import flow, net, network, peers, procfs
from support.build import need_program, run_tool
from support.certs import identity
from support.data import MIB, payload
from support.isolation import start_with_ulimit
from support.openssh import Sshd
from support.tunnels import (CONFIRM, CONNECTED, DATA, DONE, END, OPEN, PING, START, WAITING,
                             TunnelCase, frame, read_frame)
from support.waiting import PATIENCE

# The promise is 2 s. The rest is for a loaded machine, and less than a kernel's or a NAT's timers.
COMEBACK = 4


class Restarts(TunnelCase):
    def test_either_end_may_start_first_and_restart(self):
        port = self.free_port()
        url = f"tunnel://{net.LOOPBACK}:{port}"
        agent = self.agent(url, "echo", connected=False)
        agent.wait_err("Connection refused; trying again")
        for count, number in enumerate([signal.SIGKILL, signal.SIGTERM, None], 1):
            hub = self.hub(port=port)
            agent.wait_err(CONNECTED, count, COMEBACK)
            self.assertEqual(net.exchange(self.connect(hub.port), b"ping"), b"ping")
            if number:
                hub.signal(number)
                hub.wait()
                agent.wait_err("Connection refused; trying again", count + 1)
        agent.signal(signal.SIGKILL)
        agent.wait()
        client = self.connect(hub.port)
        self.agent(url, "echo")
        self.assert_echoes(client)

    def test_a_draining_hub_keeps_its_clients_and_hands_its_agents_on(self):
        old = self.hub("--drain", "forever", port=self.free_port())
        self.agent(old.url, "echo")
        client = self.connect(old.port)
        self.assert_echoes(client)
        old.signal(signal.SIGTERM)
        old.wait_for(lambda: not procfs.listening_hosts(old, old.agent_port), "a closed port")
        self.assert_echoes(self.connect(self.hub(port=old.agent_port).port))
        self.assertEqual(net.exchange(client, b"bye"), b"bye")
        self.assert_status(old, 0)

    def test_a_stopped_agent_runs_a_command_once_though_it_was_offered_the_client_twice(self):
        hub, agent = self.tunnel("exec", "--", "sh", "-c", "echo >>runs; cat")
        hub.wait_for(lambda: procfs.socket_count(hub) >= 2 + 4, "the spares")
        agent.signal(signal.SIGSTOP)
        client = self.connect(hub.port)
        self.assertTrue(flow.is_quiet(client, 1.2))
        agent.signal(signal.SIGCONT)
        self.assertEqual(net.exchange(client, b"ping"), b"ping")
        self.assertEqual(agent.stop(), 0)
        self.assertEqual((self.tmp / "runs").read_text(), "\n")


class Links(TunnelCase):
    """The test plays the agent."""

    def setUp(self):
        super().setUp()
        self.own_hub = self.hub("-v")
        self.source = self.link_source(self.own_hub)

    def serve_on(self, link):
        self.assertEqual(read_frame(link)[0], OPEN)
        link.sendall(frame(CONFIRM))
        self.assertEqual(read_frame(link), (START, b""))

    def test_after_a_second_without_confirmation_the_newest_link_gets_the_client(self):
        dead, older, newest = (self.spare_link(self.source) for _ in range(3))
        client = self.connect(self.own_hub.port)
        started = time.monotonic()
        client.sendall(b"hello")
        self.assertEqual(read_frame(dead)[0], OPEN)
        self.serve_on(newest)
        self.assertGreater(time.monotonic() - started, 0.5)
        self.assertEqual(read_frame(newest), (DATA, b"hello"))
        self.assertEqual(net.read_to_end(dead), (b"", "reset"))

    def test_a_link_that_breaks_before_its_confirmation_costs_no_client(self):
        broken, sound = (self.spare_link(self.source) for _ in range(2))
        self.connect(self.own_hub.port).sendall(b"hello")
        self.assertEqual(read_frame(broken)[0], OPEN)
        net.reset(broken)
        self.serve_on(sound)
        self.assertEqual(read_frame(sound), (DATA, b"hello"))

    def test_the_documented_exchange_leaves_a_spare_only_after_done(self):
        link = self.spare_link(self.source)
        client = self.connect(self.own_hub.port)
        kind, body = read_frame(link)
        ports = b"".join(name[1].to_bytes(2, "big")
                         for name in (client.getsockname(), client.getpeername()))
        self.assertEqual((kind, body), (OPEN, b"\0\0\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"
                                        + 2 * socket.inet_aton(net.LOOPBACK) + ports))
        link.sendall(frame(PING) + frame(CONFIRM))
        self.assertEqual(read_frame(link), (START, b""))
        link.sendall(frame(DATA, b"an") + frame(DATA, b"swer") + frame(END))
        self.assertEqual(net.exchange(client, b""), b"answer")
        self.assertEqual([read_frame(link), read_frame(link)], [(END, b""), (DONE, b"")])
        self.connect(self.own_hub.port)
        self.assertTrue(flow.is_quiet(link))
        link.sendall(frame(DONE))
        self.serve_on(link)

    def test_any_end_of_a_link_but_end_is_a_reset(self):
        for last in b"", frame(DATA, b"cut")[:4], frame(DONE), frame(END, b"x"), b"\xff" * 4:
            link = self.spare_link(self.source)
            client = self.connect(self.own_hub.port)
            self.serve_on(link)
            link.sendall(frame(DATA, b"part") + last)
            if last in (b"", frame(DATA, b"cut")[:4]):
                link.shutdown(socket.SHUT_WR)
            self.assertEqual(net.read_to_end(client), (b"part", "reset"))
        self.own_hub.wait_err("broke the rules of aerelay-tunnel/1")

    def test_a_link_that_breaks_before_done_is_logged(self):
        link = self.spare_link(self.source)
        client = self.connect(self.own_hub.port)
        self.serve_on(link)
        link.sendall(frame(END))
        net.exchange(client, b"upload")
        while read_frame(link)[0] != DONE:
            pass
        net.reset(link)
        self.own_hub.wait_err("a link broke before the other end had passed")

    def test_links_that_wait_for_done_are_bounded_and_keep_no_spare_out(self):
        hub = start_with_ulimit(self, "-n 128", "--psk", self.key, "relay",
                                f"tunnel://{net.LOOPBACK}:0")
        hub.agent_port = int(hub.wait_err(WAITING)[1])
        source, links = self.link_source(hub), []
        for _ in range(8 + 1):
            links.append(self.spare_link(source))
            client = self.connect(hub.port)
            self.serve_on(links[-1])
            links[-1].sendall(frame(END))
            self.assertEqual(net.exchange(client, b""), b"")
        self.assertEqual(net.read_to_end(links[0]), (frame(END) + frame(DONE), "eof"))
        self.spare_link(source)

    def test_a_spare_that_speaks_out_of_turn_is_closed(self):
        for message in frame(CONFIRM), frame(DATA, b"x"), frame(OPEN), bytes(4):
            link = self.spare_link(self.source)
            link.sendall(message)
            self.assertEqual(net.read_to_end(link), (b"", "reset"))


class Heartbeats(TunnelCase):
    def test_they_keep_an_agent_s_spares_while_a_silent_one_is_cleared(self):
        hub = self.hub()
        counter = self.listen("-v", "relay", f"{net.LOOPBACK}:{hub.agent_port}")
        self.agent(f"tunnel://{net.LOOPBACK}:{counter.port}", "echo")
        counter.wait_err("Connection received", 4)
        silent = self.spare_link(self.link_source(hub))
        silent.settimeout(2 * PATIENCE)
        self.assertEqual(net.read_to_end(silent), (b"", "reset"))
        self.assert_echoes(self.connect(hub.port))
        self.assertLess(counter.err.count("Connection received"), 8)


class Strangers(TunnelCase):
    def test_they_hold_few_descriptors_for_a_short_time_and_keep_no_agent_out(self):
        hub = self.hub()
        crowd = [self.connect(hub.agent_port) for _ in range(200)]
        self.agent(hub.url, "echo")
        self.assert_echoes(self.connect(hub.port))
        self.assertLess(procfs.socket_count(hub), 64 + 16)
        self.assertEqual(net.read_to_end(crowd[0]), (b"", "reset"))
        self.assertFalse(select.select(crowd[-1:], [], [], 0)[0])
        hub.wait_err("timed out after 5s in the TLS handshake")


class Nat(TunnelCase):
    """The test's own namespace is the home network. A router with a NAT rule joins it to the hub's,
    from which no route leads back."""

    HOME, INSIDE, OUTSIDE, HUB = "192.0.2.2", "192.0.2.1", "198.51.100.1", "198.51.100.2"

    def setUp(self):
        network.private_loopback()
        super().setUp()
        self.router, self.internet = network.Namespace(), network.Namespace()
        home = network.Namespace(is_own=True)
        home.join(self.HOME, self.router, self.INSIDE, "inside")
        self.router.join(self.OUTSIDE, self.internet, self.HUB, "outside")
        run_tool(need_program("ip"), "route", "add", "default", "via", self.INSIDE)
        with self.router.entered():
            with open("/proc/sys/net/ipv4/ip_forward", "w") as switch:
                switch.write("1")
        self.nft("table ip nat { chain out { type nat hook postrouting priority 100; "
                 "oifname outside masquerade; }; "
                 "chain pass { type filter hook forward priority 0; }; }")

    def nft(self, rules):
        with self.router.entered():
            run_tool(need_program("nft"), rules)

    def start_hub(self, *lines):
        config = self.file("hub.conf", "".join(f"--psk key {line}\n" for line in lines))
        with self.internet.entered():
            hub = self.start("--config", config)
        hub.wait_err(WAITING)
        hub.wait_err("Listening on", len(lines))
        return hub

    def echo_tunnel(self):
        hub = self.start_hub("-l :7 relay tunnel://:7000")
        agent = self.agent(f"tunnel://{self.HUB}:7000", "echo")
        hub.wait_err(f"an agent has connected from {self.OUTSIDE}")
        hub.wait_for(lambda: len(self.link_ports()) == 4, "the spares")
        return hub, agent

    def link_ports(self):
        listing = run_tool(need_program("ss"), "-Htn", "state", "established", "dport", "7000")
        return {line.split()[2].rpartition(":")[2] for line in listing.splitlines()}

    def visit(self):
        with self.internet.entered():
            return self.connect((self.HUB, 7))

    def test_ssh_curl_and_openssl_reach_the_home_network(self):
        data = self.file("data", payload(MIB)).read_bytes()
        sshd, own = Sshd(self), identity("server")
        web = peers.nginx(self)
        secure = peers.nginx(self, "ssl", f"ssl_certificate {own.cert}; "
                                          f"ssl_certificate_key {own.key};")
        targets = {22: sshd.port, 80: web, 443: secure}
        self.start_hub(*(f"-l :{port} relay tunnel://:7000/{port}" for port in targets))
        self.start("--config", self.file("agent.conf", "".join(
            f"-l tunnel://{self.HUB}:7000/{name} --psk key relay {net.LOOPBACK}:{port}\n"
            for name, port in targets.items())))
        with self.internet.entered():
            self.assertRaises(OSError, net.connect, (self.HOME, web))
            clients = [
                sshd.client(self.HUB, 22, stdin=data),
                self.spawn(need_program("curl"), "-q", "-fsS", "--noproxy", "*",
                           f"http://{self.HUB}/data"),
                self.spawn(need_program("openssl"), "s_client", "-quiet", "-verify_return_error",
                           "-CAfile", identity("ca").cert, "-connect", f"{self.HUB}:443",
                           stdin=b"GET /data\r\n")]
        for client in clients:
            self.assert_status(client, 0)
            self.assert_same(client.out, data)

    def test_spares_that_the_nat_has_dropped_cost_no_client_and_are_replaced(self):
        self.echo_tunnel()
        ports = ", ".join(self.link_ports())
        self.nft(f"add rule ip nat pass tcp sport {{ {ports} }} drop; "
                 f"add rule ip nat pass tcp dport {{ {ports} }} drop")
        for client in [self.visit() for _ in range(6)]:
            self.assertEqual(net.exchange(client, b"ping"), b"ping")

    def test_the_agent_finds_a_hub_that_has_vanished_and_come_back_without_a_word(self):
        hub, agent = self.echo_tunnel()
        self.nft("add rule ip nat pass drop")
        hub.signal(signal.SIGKILL)
        hub.wait()
        hub = self.start_hub("-l :7 relay tunnel://:7000")
        client = self.visit()
        self.assertTrue(flow.is_quiet(client, 2))
        self.nft("flush chain ip nat pass")
        hub.wait_err("an agent has connected", timeout=COMEBACK)
        self.assert_echoes(client)
