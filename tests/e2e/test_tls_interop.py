"""aerelay with other TLS programs, each in TLS 1.2 and 1.3."""

from support import net, peers, tls
from support.build import need_program
from support.certs import identity
from support.data import MIB, payload
from support.process import PIPE
from support.tls import TlsCase, trust

DATA = payload(MIB)


class InteropTests:
    def setUp(self):
        super().setUp()
        self.ca, self.own, self.client = identity("ca"), identity("server"), identity("client")
        self.protocol = f"TLSv{self.version}"
        self.openssl_flag = "-tls" + self.version.replace(".", "_")

    def run_peer(self, program, *args, **options):
        process = self.spawn(need_program(program), *args, **options)
        self.assert_status(process, 0)
        return process.out

    def s_client(self, port, *args, **options):
        return self.spawn(need_program("openssl"), "s_client", self.openssl_flag, "-connect",
                          f"127.0.0.1:{port}", "-CAfile", self.ca.cert, "-verify_return_error",
                          *args, **options)

    def s_server(self, *args):
        port = self.free_port()
        server = self.spawn(need_program("openssl"), "s_server", self.openssl_flag, "-accept",
                            f"127.0.0.1:{port}", "-cert", self.own.cert, "-key", self.own.key,
                            *args, stdin=PIPE)
        server.wait_out(b"ACCEPT")
        server.url = f"tls://127.0.0.1:{port}"
        return server

    def stunnel(self, target, settings):
        port = self.free_port()
        config = self.file("stunnel.conf", f"foreground = yes\npid =\nsyslog = no\n[test]\n"
                           f"accept = 127.0.0.1:{port}\nconnect = {target}\n"
                           f"sslVersion = {self.protocol}\n{settings}\n")
        peers.start_server(self, port, "stunnel4", config)
        return port

    def tls_nginx(self):
        self.file("data", DATA)
        port = peers.nginx(self, "ssl", f"ssl_certificate {self.own.cert};"
                           f"ssl_certificate_key {self.own.key}; ssl_protocols {self.protocol};")
        return f"localhost:{port}"

    def test_s_client_downloads_from_a_listener(self):
        server = self.listen_tls("--client-ca", self.ca.cert, stdin=DATA)
        client = self.s_client(server.port, "-quiet", "-cert", self.client.cert,
                               "-key", self.client.key)
        self.assert_status(client, 0)
        self.assert_same(client.out, DATA)
        self.assert_status(server, 0)

    def test_s_client_uploads_to_a_listener(self):
        server = self.listen_tls()
        self.assert_status(self.s_client(server.port, "-nocommands", stdin=DATA), 0)
        self.assert_status(server, 0)
        self.assert_same(server.out, DATA)

    def test_s_server_talks_both_ways_with_a_client_certificate(self):
        server = self.s_server("-Verify", 1, "-verify_return_error", "-CAfile", self.ca.cert)
        client = self.start(*trust(), *tls.client_options(), "-N", server.url, stdin=PIPE)
        client.write(b"from aerelay\n")
        server.wait_out(b"from aerelay\n")
        server.write(b"from openssl\n")
        client.wait_out(b"from openssl\n")
        client.stdin.close()
        self.assert_status(client, 0)

    def test_curl_fetches_through_a_relay(self):
        self.file("data", DATA)
        relay = self.listen_tls("relay", f"127.0.0.1:{peers.nginx(self)}")
        body = self.run_peer("curl", "-qsSf", "--noproxy", "*", f"--tlsv{self.version}",
                             "--tls-max", self.version, "--cacert", self.ca.cert,
                             f"https://127.0.0.1:{relay.port}/data")
        self.assert_same(body, DATA)

    def test_nginx_serves_a_client(self):
        client = self.aerelay(*trust(), "--tls", self.tls_nginx(),
                              stdin=b"GET /data HTTP/1.0\r\n\r\n")
        self.assert_status(client, 0)
        self.assert_same(client.out.partition(b"\r\n\r\n")[2], DATA)

    def test_nginx_serves_curl_through_a_relay(self):
        relay = self.listen(*trust(), "relay", f"tls://{self.tls_nginx()}")
        for _ in range(2):
            self.assert_same(self.run_peer("curl", "-qsSf", "--noproxy", "*",
                                           f"http://127.0.0.1:{relay.port}/data"), DATA)

    def test_nginx_passes_a_check(self):
        self.assert_status(self.aerelay("-z", *trust(), f"https://{self.tls_nginx()}/data"), 0)

    def test_stunnel_as_the_server_end_of_a_tunnel(self):
        port = self.stunnel(self.serve(net.echo).target,
                            f"cert = {self.own.cert}\nkey = {self.own.key}")
        relay = self.listen(*trust(), "relay", f"tls://127.0.0.1:{port}")
        for _ in range(2):
            self.assert_same(net.exchange(self.connect(relay.port), DATA), DATA)

    def test_stunnel_as_the_client_end_of_a_tunnel(self):
        relay = self.listen_tls("relay", self.serve(net.echo).target)
        port = self.stunnel(f"127.0.0.1:{relay.port}", f"client = yes\nCAfile = {self.ca.cert}\n"
                            "verifyChain = yes\ncheckHost = localhost")
        for _ in range(2):
            self.assert_same(net.exchange(self.connect(port), DATA), DATA)

    def test_redis_cli_reaches_a_plain_redis_through_a_relay(self):
        relay = self.listen_tls("relay", f"127.0.0.1:{peers.redis(self)}")
        command = ["redis-cli", "--tls", "--cacert", self.ca.cert, "-p", relay.port]
        env = tls.system_settings(self, f"MaxProtocol = {self.protocol}")
        self.assertEqual(self.run_peer(*command, "-x", "set", "k", stdin=DATA, env=env), b"OK\n")
        self.assert_same(self.run_peer(*command, "get", "k", env=env), DATA + b"\n")

    def test_redis_with_tls_answers_a_client(self):
        port = self.free_port()
        peers.start_server(self, port, "redis-server", "--bind", net.LOOPBACK, "--port", 0,
                           "--save", "", "--tls-port", port, "--tls-protocols", self.protocol,
                           "--tls-cert-file", self.own.cert, "--tls-key-file", self.own.key,
                           "--tls-ca-cert-file", self.ca.cert)
        options = [*trust(), f"tls://127.0.0.1:{port}"]
        client = self.aerelay(*options, *tls.client_options(), "--send", r"PING\r\n",
                              "--expect", r"PONG\r\n")
        self.assert_status(client, 0)
        self.assertEqual(client.out, b"+PONG\r\n")
        self.assert_fails(self.aerelay("-z", *options), 1, port)


class Tls12(InteropTests, TlsCase):
    version = "1.2"


class Tls13(InteropTests, TlsCase):
    version = "1.3"

    def test_key_update_passes_unnoticed(self):
        client = self.s_client(self.listen_tls("echo").port, stdin=PIPE)
        client.write(b"K\n")
        client.wait_err("KEYUPDATE")
        client.write(b"after the update\n")
        client.wait_out(b"after the update\n")
