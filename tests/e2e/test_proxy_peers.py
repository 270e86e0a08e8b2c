"""Real proxies, and aerelay as ssh's ProxyCommand."""

import shlex

from support import net, peers, proxies, tls
from support.build import AERELAY, need, need_linux, need_program, need_tls, run_tool
from support.case import Case
from support.data import MIB, payload
from support.proxies import PASSWORD_VARIABLE
from support.tls import TlsCase
from support.serving import Configured
from support.tls import server_options, trust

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
    """OpenSSH runs as a made-up user, with a passwd file of its own in a private namespace, so that
    no account of the machine is involved. sshd only forwards to an echo server."""

    AS_TESTER = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
                 'mount --bind passwd /etc/passwd && exec unshare --map-user=4242 "$@"', "sh"]

    def setUp(self):
        super().setUp()
        need_linux()
        self.file("passwd", f"tester:x:4242:4242::{self.tmp}:/bin/sh\n")
        need_program("unshare")
        need(self.spawn(*self.AS_TESTER, "true").wait() == 0, "needs user namespaces")
        self.echo = self.serve(net.echo)
        self.port = self.free_port()
        for name in "host", "user":
            run_tool(*self.AS_TESTER, need_program("ssh-keygen"), "-qt", "ed25519", "-N", "",
                     "-f", name, cwd=self.tmp)
        self.file("known_hosts", "test " + (self.tmp / "host.pub").read_text())
        config = self.file("sshd_config", f"""
            ListenAddress {net.LOOPBACK}:{self.port}
            HostKey {self.tmp}/host
            AuthorizedKeysFile {self.tmp}/user.pub
            AuthenticationMethods publickey
            PermitOpen {self.echo.target}
            MaxSessions 0
            PidFile none
            StrictModes no
        """)
        peers.start_server(self, self.port, *self.AS_TESTER, need_program("sshd"), "-Def", config)

    def assert_ssh_works(self, *args, passes="no"):
        command = shlex.join([AERELAY, *map(str, args)])
        settings = [f"ProxyCommand={command} %h %p", "BatchMode=yes", "HostKeyAlias=test",
                    "UserKnownHostsFile=known_hosts", "IdentitiesOnly=yes", "IdentityAgent=none",
                    f"ProxyUseFdpass={passes}"]
        ssh = self.spawn(*self.AS_TESTER, need_program("ssh"), "-F", "none", "-i", "user",
                         *(f"-o{setting}" for setting in settings), "-W", self.echo.target,
                         "-p", self.port, net.LOOPBACK, stdin=DATA, env={"SHELL": "/bin/sh"})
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
