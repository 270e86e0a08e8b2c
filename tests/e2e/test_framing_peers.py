"""Datagrams over streams, through other transports and against real programs."""

from support import build, certs, datagrams, devices, net, network, peers, proxies
from support.build import need_program
from support.case import Case
from support.datagrams import EDGE_SIZES, ask, is_answered
from support.serving import wait_totals

UDP = "udp://127.0.0.1:0"
SAMPLES = [(b"abc" * size)[:size] for size in (1, 255, 256, 1473, 9000)]


class Pairs(Case):
    def assert_carries(self, port, sizes=EDGE_SIZES):
        client = datagrams.client(self, port)
        for size in sizes:
            self.assert_same(ask(client, b"x" * size), b"x" * size)

    def far_relay(self, address, *args):
        return self.start("-l", address, *args, "relay",
                          datagrams.Server(self, datagrams.echo).target)

    def test_two_relays_carry_datagrams_through_tls(self):
        build.need_tls()
        server = certs.identity("server")
        far = self.far_relay("tls://127.0.0.1:0", "--cert", server.cert, "--key", server.key, "-v")
        near = self.start("-l", UDP, "--pin", server.pin, "--idle-timeout", "1s",
                          "relay", f"tls://127.0.0.1:{far.port}")
        self.assert_carries(near.port)
        far.wait_err(rf"{sum(EDGE_SIZES) + 2 * len(EDGE_SIZES)}\b.*closed$")

    def test_two_relays_carry_datagrams_through_a_unix_socket(self):
        self.far_relay("unix:far").wait_err("Listening on")
        self.assert_carries(self.start("-l", UDP, "relay", "unix:far").port)

    def test_a_proxy_carries_them(self):
        proxy = proxies.fake(self, "5")
        self.assert_carries(self.start("-l", UDP, *proxy.options, "relay", "far.test:53").port)
        self.assertEqual([request[:2] for request in proxy.requests], [("far.test", 53)])

    def test_a_serial_line_carries_them(self):
        device = devices.Device(self)
        client = datagrams.client(self, self.start("-l", UDP, "--lines", "relay",
                                                   device.address).port)
        client.send(b"AT")
        self.assertEqual(net.read_exactly(device.port, 3), b"AT\n")
        device.port.sendall(b"OK\n")
        self.assertEqual(client.recv(9), b"OK\n")

    def test_a_serial_line_that_is_missing_fails_only_the_flow(self):
        relay = self.start("-l", UDP, "relay", "serial:/nonexistent,9600")
        client = datagrams.client(self, relay.port)
        for count in 1, 2:
            client.send(b"x")
            relay.wait_err("No such file", count)


class Vanishing(Case):
    def test_a_client_that_keeps_sending_gets_a_new_connection(self):
        network.private_loopback()
        with open("/proc/sys/net/ipv4/tcp_keepalive_probes", "w") as probes:
            probes.write("1")
        server = self.serve()
        relay = self.start("-l", UDP, "--keepalive", 1, "relay", server.target)
        client = datagrams.client(self, relay.port)
        client.send(b"first")
        network.drop_packets(server.accept())
        relay.wait_for(lambda: not is_answered(client) and "timed out" in relay.err, "its end")
        client.send(b"again")
        self.assertTrue(server.accept().recv(1))


class Udptunnel(Case):
    """It sends to a host's port and listens on that same port, so its UDP peer is on another."""

    PORT = 7001

    def setUp(self):
        network.private_loopback()
        super().setUp()
        with network.far_host():
            self.far = datagrams.bound(self, (network.FAR_HOST, self.PORT))

    def udptunnel(self, *args):
        return self.spawn(need_program("udptunnel"), *args, f"{network.FAR_HOST}/{self.PORT}")

    def send_from_afar(self, data):
        self.far.sendto(data, (network.NEAR_HOST, self.PORT))

    def test_its_client_reaches_a_relay(self):
        relay = self.listen("--json", "relay", datagrams.Server(self, datagrams.echo).target)
        self.udptunnel("-c", f"{net.LOOPBACK}/{relay.port}")
        wait_totals(relay, active=1)
        for data in SAMPLES:
            self.send_from_afar(data)
            self.assert_same(self.far.recv(datagrams.ROOM), data)

    def test_a_relay_waits_for_its_server_and_reaches_it(self):
        relay = self.start("-l", UDP, "--json", "--wait", "20s", "relay", f"{net.LOOPBACK}:7002")
        client = datagrams.client(self, relay.port)
        client.send(b"early")
        wait_totals(relay, active=1)
        self.udptunnel("-s", 7002)
        self.assertEqual(self.far.recv(datagrams.ROOM), b"early")
        for data in SAMPLES:
            client.send(data)
            self.assert_same(self.far.recv(datagrams.ROOM), data)
            self.send_from_afar(data[::-1])
            self.assert_same(client.recv(datagrams.ROOM), data[::-1])


class Dns(Case):
    def setUp(self):
        super().setUp()
        self.resolver = f"{net.LOOPBACK}:{peers.dnsmasq(self)}"

    def assert_resolves(self, relay, transport):
        self.assertEqual(peers.dig(relay.port, transport, "big.test", "TXT").count("x"), 2000)

    def test_udp_to_tcp_and_tcp_to_udp(self):
        self.assert_resolves(self.listen("relay", f"udp://{self.resolver}"), "+tcp")
        # This comes last, since dnsmasq serves nobody else while a connection is open.
        self.assert_resolves(self.start("-l", UDP, "relay", self.resolver), "+notcp")

    def test_dns_over_tls_as_a_server_and_as_a_client(self):
        build.need_tls()
        identity = certs.identity("server")
        server = self.start("-l", "tls://127.0.0.1:0", "--cert", identity.cert,
                            "--key", identity.key, "relay", f"udp://{self.resolver}")
        self.assert_resolves(server, "+tls")
        self.assert_resolves(self.start("-l", UDP, "--ca", certs.identity("ca").cert,
                                        "relay", f"tls://127.0.0.1:{server.port}"), "+notcp")
