"""The config files of earlier releases, in configs/, still load and serve."""

import shutil
from pathlib import Path

from support import build, datagrams, net, network, proxies
from support.certs import identity
from support.serving import is_served
from support.tls import TlsCase


class Format1(TlsCase):
    CONFIG = Path(__file__).parent / "configs/format-1.conf"
    STREAM_PORTS = [7001, 7002, 7003, ("::1", 7004), *range(7005, 7009), ("::1", 7009),
                    *range(7010, 7016), 7017, 7018, *range(7020, 7027), 7030, 7031,
                    *range(7040, 7044), 7053, 7054, 7055]
    STREAM_FILES = ["echo.sock", "flag.sock", "path.sock", "relay.sock", "exec.sock"]

    def setUp(self):
        super().setUp()
        self.env["AERELAY_PROXY_PASSWORD"] = "secret"
        for name in "ca", "server", "client":
            shutil.copy(identity(name).cert, self.tmp)
            shutil.copy(identity(name).key, self.tmp)

    def test_it_loads(self):
        build.need_linux()  # for its abstract socket
        self.assert_status(self.start("--dry-run", "--config", self.CONFIG), 0)

    def test_every_rule_serves(self):
        network.private_loopback()
        build.need_ipv6()
        for protocol, port in ("4", 7904), ("5", 1080), ("connect", 3128):
            proxies.fake(self, protocol, address=port)
        inherited = self.serve()
        server = self.start_in_shell('exec "$@" 3<&0 </dev/null', "--config", self.CONFIG,
                                     stdin=inherited.socket)
        server.wait_err("Listening on.*relay.dgram")
        for address in [*self.STREAM_PORTS, *(self.tmp / name for name in self.STREAM_FILES),
                        "\0aerelay-format-1", inherited.port]:
            with self.subTest(address):
                self.assertEqual(net.exchange(self.connect(address), b"a\nb\n"), b"a\nb\n")
        for port in range(7060, 7064):
            self.assert_echoes(datagrams.client(self, port))
        for name in "echo.dgram", "relay.dgram":
            self.assert_echoes(datagrams.unix_client(self, self.tmp / name))
        self.assertFalse(is_served(7020, source="127.0.0.9"))
        self.assertFalse(is_served(7056), "the pin is that of no certificate")
