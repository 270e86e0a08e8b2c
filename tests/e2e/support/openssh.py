"""OpenSSH as a made-up user, with a passwd file of its own in a private namespace, so that no
account of the machine is involved."""

from . import net, peers
from .build import need, need_linux, need_program, run_tool

AS_TESTER = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
             'mount --bind passwd /etc/passwd && exec unshare --map-user=4242 "$@"', "sh"]


class Sshd:
    """A server on .port that only forwards to an echo server."""

    def __init__(self, case):
        need_linux()
        self._case = case
        case.file("passwd", f"tester:x:4242:4242::{case.tmp}:/bin/sh\n")
        need_program("unshare")
        need(case.spawn(*AS_TESTER, "true").wait() == 0, "needs user namespaces")
        self._echo = case.serve(net.echo)
        self.port = case.free_port()
        for name in "host", "user":
            run_tool(*AS_TESTER, need_program("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", name,
                     cwd=case.tmp)
        case.file("known_hosts", "test " + (case.tmp / "host.pub").read_text())
        config = case.file("sshd_config", f"""
            ListenAddress {net.LOOPBACK}:{self.port}
            HostKey {case.tmp}/host
            AuthorizedKeysFile {case.tmp}/user.pub
            AuthenticationMethods publickey
            PermitOpen {self._echo.target}
            MaxSessions 0
            PidFile none
            StrictModes no
        """)
        peers.start_server(case, self.port, *AS_TESTER, need_program("sshd"), "-Def", config)

    def client(self, host, port, *settings, stdin):
        """Start an ssh whose stdin comes back on its stdout."""
        settings += ("BatchMode=yes", "HostKeyAlias=test", "UserKnownHostsFile=known_hosts",
                     "IdentitiesOnly=yes", "IdentityAgent=none")
        return self._case.spawn(*AS_TESTER, need_program("ssh"), "-F", "none", "-i", "user",
                                *(f"-o{setting}" for setting in settings), "-W", self._echo.target,
                                "-p", port, host, stdin=stdin, env={"SHELL": "/bin/sh"})
