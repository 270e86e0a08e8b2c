"""Real proxies, and aerelay as ssh's ProxyCommand."""

import shlex

from support import net, proxies, tls
from support.build import AERELAY, need_tls
from support.case import Case
from support.data import MIB, payload
from support.openssh import Sshd
from support.proxies import PASSWORD_VARIABLE
from support.serving import Configured
from support.tls import TlsCase, server_options, trust

DATA = payload(MIB)


class RealProxy:
    """These proxies end both directions at the first EOF, so no test half-closes."""

    def assert_carries_data(self, *args, **options):
        client = self.aerelay("--expect", r"\x00the end", *args, stdin=DATA + b"\0the end",
                              **options)
        self.assert_status(client, 0)
        self.assert_same(client.out, DATA + b"\0the end")

    def test_connect(self):
        self.assert_carries_data(*self.proxy(), self.serve(net.echo).target)

    def test_check(self):
        options = ["-z", *self.proxy(), net.LOOPBACK]
        self.assert_status(self.aerelay(*options, self.serve().port), 0)
        self.assert_status(self.aerelay(*options, self.free_port()), 1)

    def test_relay(self):
        relay = self.listen(*self.proxy(), "relay", self.serve(net.echo).target)
        for _ in range(2):
            self.assert_echoes(self.connect(relay.port))

    def test_login(self):
        options = [*self.proxy(("ann", "hunter2")), self.serve(net.echo).target]
        self.assert_carries_data(*options, "-P", "ann", env={PASSWORD_VARIABLE: "hunter2"})
        self.assert_fails(self.aerelay(*options, "-P", "ann", env={PASSWORD_VARIABLE: "wrong"}), 1,
                          "proxy")
        self.assert_fails(self.aerelay(*options), 1, "proxy")


class Tinyproxy(RealProxy, Case):
    proxy = proxies.tinyproxy


class Microsocks(RealProxy, Case):
    proxy = proxies.microsocks


class TlsThroughRealProxies(TlsCase):
    def test_download(self):
        server = self.serve_tls(net.sends(DATA))
        for start_proxy in proxies.tinyproxy, proxies.microsocks:
            client = self.aerelay(*start_proxy(self), *tls.trust(), server.url)
            self.assert_status(client, 0)
            self.assert_same(client.out, DATA)


class ProxyCommand(Case):
    def setUp(self):
        super().setUp()
        self.sshd = Sshd(self)
        self.port = self.sshd.port

    def assert_ssh_works(self, *args, passes="no"):
        command = shlex.join([AERELAY, *map(str, args)])
        ssh = self.sshd.client(net.LOOPBACK, self.port, f"ProxyCommand={command} %h %p",
                               f"ProxyUseFdpass={passes}", stdin=DATA)
        self.assert_status(ssh, 0)
        self.assert_same(ssh.out, DATA)
        self.assertNotIn("aerelay", ssh.err)

    def test_direct(self):
        self.assert_ssh_works()

    def share_a_port(self, *more_rules):
        """Puts sshd behind a port that has other rules too."""
        sshd, self.port = f"{net.LOOPBACK}:{self.port}", self.free_port()
        Configured(self, [f"-l {scheme}://{net.LOOPBACK}:{self.port} {words} relay {sshd}"
                          for scheme, words in [("tcp", "--sni web.test"), *more_rules]])

    def test_as_the_default_of_a_shared_port(self):
        self.share_a_port(("tcp", ""))
        self.assert_ssh_works()

    def test_inside_tls_by_name(self):
        need_tls()
        credentials = shlex.join(map(str, server_options()))
        self.share_a_port(("tls", f"--sni server.test {credentials}"))
        self.assert_ssh_works("--tls", "--server-name", "server.test", *trust())

    def test_through_socks(self):
        self.assert_ssh_works(*proxies.microsocks(self))

    def test_through_http_connect(self):
        self.assert_ssh_works(*proxies.tinyproxy(self))

    def test_passed_socket(self):
        self.assert_ssh_works("-F", passes="yes")

    def test_passed_socket_through_socks(self):
        self.assert_ssh_works("-F", *proxies.microsocks(self), passes="yes")

    def test_passed_socket_through_http_connect(self):
        self.assert_ssh_works("-F", *proxies.tinyproxy(self), passes="yes")
