"""tunnel://: what passes through it, and how it is written and configured."""

import re
import signal
import socket

from support import datagrams, flow, net, procfs, proxies, tls
from support.build import need_program
from support.data import KIB, MIB, payload
from support.process import PIPE
from support.serving import Configured, first_line, named, read_line, rule, wait_totals
from support.tunnels import CONNECTED, WAITING, TunnelCase
from support.waiting import Background


class StreamTests:
    def pairs(self):
        """A function that gives the client's and the back end's socket of a new connection."""
        server = self.serve()
        self.own_hub, self.own_agent = self.tunnel("relay", server.target)
        return lambda: (self.connect(self.own_hub.port), server.accept())

    def test_streams_of_every_size_pass_whole_both_ways(self):
        hub, _ = self.tunnel("echo")
        for size in 0, 1, 16 * KIB - 5, 16 * KIB - 4, 16 * KIB - 3, 256 * KIB + 1, 8 * MIB:
            self.assert_same(net.exchange(self.connect(hub.port), payload(size)), payload(size))

    def test_a_half_close_passes_either_way_and_the_other_direction_goes_on(self):
        pair = self.pairs()
        for first, second in pair(), pair()[::-1]:
            net.send_and_shut(first, b"question")
            self.assertEqual(net.read_to_end(second), (b"question", "eof"))
            self.assertTrue(flow.is_quiet(first, 0.1))
            net.send_and_shut(second, b"answer")
            self.assertEqual(net.read_to_end(first), (b"answer", "eof"))

    def test_a_reset_passes_either_way_after_the_bytes_before_it(self):
        pair = self.pairs()
        for sender, receiver in pair(), pair()[::-1]:
            sender.sendall(payload(32 * KIB))
            flow.wait_acknowledged(sender)
            net.reset(sender)
            self.assertEqual(net.read_to_end(receiver), (payload(32 * KIB), "reset"))

    def test_a_reset_after_a_half_close_passes(self):
        pair = self.pairs()
        for sender, receiver in pair(), pair()[::-1]:
            sender.shutdown(socket.SHUT_WR)
            self.assertEqual(net.read_to_end(receiver), (b"", "eof"))
            net.reset(sender)
            self.own_hub.wait_for(
                lambda: receiver.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), "a reset")

    def test_a_stalled_client_holds_its_sender_back_and_nobody_else(self):
        pair = self.pairs()
        client, backend = pair()
        data = payload(48 * MIB)
        backend.setblocking(False)
        rest = flow.send_until_stalled(backend, data)
        self.assertTrue(rest)
        other, its_backend = pair()
        its_backend.sendall(b"hello")
        self.assertEqual(net.read_exactly(other, 5), b"hello")
        backend.setblocking(True)
        Background(net.send_and_shut, backend, rest)
        self.assert_same(net.read_all(client), data)

    def test_a_crowd_gets_links_on_demand(self):
        hub, _ = self.tunnel("echo")
        clients = [self.connect(hub.port) for _ in range(100)]
        for number, client in enumerate(clients):
            self.assert_echoes(client, b"%d" % number)
        for client in clients:
            self.assertEqual(net.exchange(client, b"bye"), b"bye")

    def test_links_are_used_again_after_a_clean_end(self):
        hub = self.hub()
        counter = self.listen("-v", "relay", f"{net.LOOPBACK}:{hub.agent_port}")
        self.agent(f"tunnel://{net.LOOPBACK}:{counter.port}", "echo")
        for number in range(200):
            with net.connect(hub.port) as client:
                self.assertEqual(net.exchange(client, b"%d" % number), b"%d" % number)
        self.assertLess(counter.err.count("Connection received"), 50)

    def test_the_death_of_either_end_is_a_reset_for_both_sides(self):
        for victim in "own_hub", "own_agent":
            client, backend = self.pairs()()
            backend.sendall(b"part")
            self.assertEqual(net.read_exactly(client, 4), b"part")
            getattr(self, victim).signal(signal.SIGKILL)
            for sock in client, backend:
                self.assertEqual(net.read_to_end(sock), (b"", "reset"))

    def test_a_client_waits_for_an_agent_until_the_connect_timeout(self):
        hub = self.hub("--connect-timeout", "0.2")
        self.assertEqual(net.read_to_end(self.connect(hub.port)), (b"", "reset"))
        hub.wait_err("timed out after 200ms waiting for an agent")
        hub = self.hub()
        client = self.connect(hub.port)
        client.sendall(b"early")
        self.agent(hub.url, "echo")
        self.assertEqual(net.exchange(client, b""), b"early")


class OneThread(StreamTests, TunnelCase):
    options = ["--workers", "1"]


class Workers(StreamTests, TunnelCase):
    options = ["--workers", "3"]


class Agents(TunnelCase):
    def test_a_target_that_refuses_and_a_command_that_fails_are_resets(self):
        hub, _ = self.tunnel("relay", f"{net.LOOPBACK}:{self.free_port()}")
        self.assertEqual(net.read_to_end(self.connect(hub.port)), (b"", "reset"))
        hub, _ = self.tunnel("exec", "--", "sh", "-c", "echo part; exit 3")
        self.assertEqual(net.read_to_end(self.connect(hub.port)), (b"part\n", "reset"))

    def test_the_client_is_known_to_commands_logs_and_allow(self):
        hub, agent = self.tunnel("-v", "--allow", "127.0.0.2", "exec", "--", "sh", "-c",
                                 "echo $AERELAY_PEER_ADDR:$AERELAY_PEER_PORT")
        client = self.connect(hub.port, source="127.0.0.2")
        self.assertEqual(read_line(client), "127.0.0.2:%d" % client.getsockname()[1])
        agent.wait_err("Connection received on 127.0.0.2 %d" % client.getsockname()[1])
        self.assertEqual(net.read_to_end(self.connect(hub.port)), (b"", "reset"))

    def test_send_proxy_names_the_client_and_the_address_that_it_dialled(self):
        server = self.serve()
        hub, _ = self.tunnel("--send-proxy", "v1", "relay", server.target)
        port = self.connect(hub.port).getsockname()[1]
        self.assertEqual(read_line(server.accept()),
                         f"PROXY TCP4 127.0.0.1 127.0.0.1 {port} {hub.port}")

    def test_a_proxy_leads_to_the_hub_and_not_to_the_target(self):
        hub = self.hub()

        def copy(source, sink):
            while part := source.recv(MIB):
                sink.sendall(part)

        def forward(sock):
            upstream = self.connect(hub.agent_port)
            Background(copy, upstream, sock)
            copy(sock, upstream)

        proxy = proxies.fake(self, "5", forward)
        self.agent("tunnel://hub.invalid:7000", *proxy.options, "relay",
                   self.serve(net.echo, self.tmp / "sock").target)
        self.assert_echoes(self.connect(hub.port))
        self.assertEqual({request[:2] for request in proxy.requests}, {("hub.invalid", 7000)})

    def test_agents_of_one_name_share_its_clients(self):
        hub = self.hub()
        for name in "ab":
            self.agent(hub.url, "relay", self.serve(named(name)).target)
        seen = set()
        hub.wait_for(lambda: seen.add(first_line(hub.port)) or len(seen) == 2, "both agents")

    def test_clients_past_max_conns_wait(self):
        hub, _ = self.tunnel("--max-conns", "1", "echo")
        first = self.connect(hub.port)
        self.assert_echoes(first)
        others = [self.connect(hub.port) for _ in range(12)]
        for other in others:
            net.send_and_shut(other, b"later")
        self.assertTrue(flow.is_quiet(others[0]))
        first.close()
        self.assertEqual([net.read_all(other) for other in others], [b"later"] * 12)

    def test_stdio_on_both_ends(self):
        hub = self.start("-N", "--psk", self.key, f"tunnel://{net.LOOPBACK}:0", stdin=payload(MIB))
        agent = self.start("-l", "--psk", self.key,
                           f"tunnel://{net.LOOPBACK}:{hub.wait_err(WAITING)[1]}", stdin=b"thanks")
        for process, expected in (hub, b"thanks"), (agent, payload(MIB)):
            self.assert_status(process, 0)
            self.assert_same(process.out, expected)

    def test_the_key_is_the_tunnel_s_and_tls_beside_it_keeps_its_certificates(self):
        hub = self.hub(*tls.server_options(), listen=f"tls://{net.LOOPBACK}:0")
        self.agent(hub.url, "echo")
        client = self.aerelay("-N", *tls.trust(), f"tls://{net.LOOPBACK}:{hub.port}", stdin=b"hi")
        self.assert_status(client, 0)
        self.assertEqual(client.out, b"hi")


class Datagrams(TunnelCase):
    def udp_tunnel(self, hub_args=(), agent_args=()):
        backend = datagrams.bound(self)
        hub = self.hub(*hub_args, listen=f"udp://{net.LOOPBACK}:0")
        agent = self.agent(hub.url, *agent_args, "relay",
                           "udp://%s:%d" % backend.getsockname())
        return hub, agent, backend

    def test_datagrams_keep_their_bounds_and_flows_their_clients(self):
        hub, agent, backend = self.udp_tunnel(agent_args=["-v"])
        clients = [datagrams.client(self, hub.port, source=f"127.0.0.{n}") for n in (2, 3)]
        for size in datagrams.EDGE_SIZES:
            for client in clients:
                client.send(payload(size))
                data, sender = backend.recvfrom(datagrams.ROOM)
                self.assert_same(data, payload(size))
                backend.sendto(data[::-1], sender)
                self.assert_same(client.recv(datagrams.ROOM), data[::-1])
        for client in clients:
            agent.wait_err("Connection received on %s %d" % client.getsockname())

    def test_an_expired_flow_is_a_clean_end_and_gives_its_link_back(self):
        hub, agent, backend = self.udp_tunnel(["--idle-timeout", "0.1"], ["--json", "-v"])
        datagrams.client(self, hub.port).send(b"once")
        self.assertEqual(backend.recv(9), b"once")
        agent.wait_for(lambda: procfs.socket_count(agent) >= 2 + 5, "a spare for the lent link")
        sockets = procfs.socket_count(hub)
        self.assertEqual(wait_totals(agent, accepted=1, active=0)["failed"], 0)
        self.assertGreaterEqual(procfs.socket_count(hub), sockets)
        self.assertNotIn("broke", hub.err)


class Refusals(TunnelCase):
    def test_a_wrong_key_or_name_is_logged_on_both_ends(self):
        hub = self.hub()
        agents = [self.agent(hub.url, "echo", key=self.new_key("other"), connected=False),
                  self.agent(hub.url + "/web", "echo", connected=False)]
        hub.wait_err("agent 127.0.0.1:.*another shared key")
        hub.wait_err("asks for 'aerelay/web', which no rule has")
        for agent in agents:
            agent.wait_err("another shared key.*or no tunnel of that name")
            self.assertNotIn(CONNECTED, agent.err)

    def test_another_version_is_refused_by_name(self):
        hub = self.hub()
        for args, words in (["--alpn", "aerelay-tunnel/2"], ", but aerelay-tunnel/2"), ([], "$"):
            self.aerelay("--psk", self.key, *args, f"tls://{net.LOOPBACK}:{hub.agent_port}")
            hub.wait_err("doesn't speak aerelay-tunnel/1" + words)
        port = self.free_port()
        self.spawn(need_program("openssl"), "s_server", "-nocert", "-psk_identity", "aerelay",
                   "-psk", self.key.read_text().strip(), "-alpn", "aerelay-tunnel/2", "-accept",
                   f"{net.LOOPBACK}:{port}", stdin=PIPE)
        agent = self.agent(f"tunnel://{net.LOOPBACK}:{port}", "echo", connected=False)
        agent.wait_err("doesn't speak aerelay-tunnel/1")

    def test_usage_errors(self):
        for words, line in [
                ("needs --psk", "-l 0 relay tunnel://:7000"),
                ("needs --psk", "-l tunnel://hub:7000 echo"),
                ("names no host", "--psk key -l tunnel://:7000 echo"),
                ("needs a port", "--psk key -l tunnel://hub echo"),
                ("needs a port", "--psk key -l 0 relay tunnel://7000"),
                ("port 0", "--psk key -l tunnel://hub:0 echo"),
                ("name of a tunnel", "--psk key -l tunnel://hub:7000/a/b echo"),
                ("name of a tunnel", "--psk key -l tunnel://hub:7000/ echo"),
                ("name of a tunnel", f"--psk key -l tunnel://hub:7000/{'a' * 64} echo"),
                ("can't be checked", "--psk key -z tunnel://:7000"),
                ("a proxy can't", "--psk key -x proxy:1080 -l 0 relay tunnel://:7000"),
                ("write HOST:PORT", "-x tunnel://:7000 host:1")]:
            self.assert_fails(self.aerelay(*line.split()), 2, words)

    def test_a_bare_port_means_loopback(self):
        hub = self.hub(listen="0")
        hub.wait_err("on loopback only, since its target is a tunnel")
        self.assertNotIn("00000000", procfs.listening_hosts(hub, hub.port))

    def test_a_hub_port_in_use_and_one_name_with_two_keys_are_errors(self):
        taken = self.serve().target
        self.assert_fails(self.aerelay("-l", "0", "--psk", self.key, "relay", f"tunnel://{taken}"),
                          1, f"can't listen on tunnel://{taken}")
        config = self.file("rules", f"-l 1 --psk {self.key} relay tunnel://:7000/a\n"
                                    f"-l 2 --psk {self.new_key('b')} relay tunnel://:7000/a\n")
        self.assert_fails(self.aerelay("--dry-run", "--config", config),
                          2, "rules:2", "another key")


class ConfigFiles(TunnelCase):
    def setUp(self):
        super().setUp()
        self.first = self.free_port(3)
        self.url = f"tunnel://{net.LOOPBACK}:{self.first + 2}"
        self.other_key = self.new_key("other")

    def hub_rules(self, **keys):
        return [rule(self.first + "ab".index(name), "--psk", key, "relay", f"{self.url}/{name}")
                for name, key in keys.items()]

    def agent_rules(self, **keys):
        return [f"-l {self.url}/{name} --psk {key} relay {self.serve(named(name)).target}"
                for name, key in keys.items()]

    def both(self, **keys):
        return (Configured(self, self.hub_rules(**keys), name="hub"),
                Configured(self, self.agent_rules(**keys), name="agent"))

    def test_names_share_a_port_and_a_reload_keeps_links_and_clients(self):
        keys = {"a": self.key, "b": self.other_key}
        hub, agent = self.both(**keys)
        self.assertEqual([first_line(self.first + i) for i in (0, 1)], ["a", "b"])
        client = self.connect(self.first)
        self.assertEqual(read_line(client), "a")
        hub.reload_fails([*self.hub_rules(a=self.other_key), rule(self.serve().port, "echo")],
                         "nothing changed")
        hub.reload(self.hub_rules(**keys))
        agent.reload(self.agent_rules(**keys))
        self.assert_echoes(client)
        self.assertEqual([first_line(self.first + i) for i in (0, 1)], ["a", "b"])
        self.assertEqual(hub.process.err.count("an agent has connected"), 2)
        self.assertEqual(len(re.findall(WAITING, hub.process.err)), 1)

    def test_a_new_key_shuts_out_the_old_one_even_on_a_link_that_was_in_use(self):
        hub, agent = self.both(a=self.key)
        old = self.connect(self.first)
        self.assertEqual(read_line(old), "a")
        hub.reload(self.hub_rules(a=self.other_key))
        self.assertEqual(net.exchange(old, b"bye"), b"bye")
        agent.process.wait_err("another shared key")
        client = self.connect(self.first)
        self.assertTrue(flow.is_quiet(client))
        agent.reload(self.agent_rules(a=self.other_key))
        self.assertEqual(read_line(client), "a")

    def test_removed_rules_leave_no_socket_behind(self):
        hub, agent = self.both(a=self.key)
        self.assertEqual(first_line(self.first), "a")
        for end in agent, hub:
            end.reload([])
            end.process.wait_for(lambda: procfs.tcp_socket_count(end.process) == 0, "no TCP socket")
        hub.reload(self.hub_rules(b=self.key))
        agent.reload(self.agent_rules(b=self.key))
        self.assertEqual(first_line(self.first + 1), "b")
