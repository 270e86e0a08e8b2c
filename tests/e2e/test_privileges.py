"""--user."""

import os
import pwd
import signal
from types import SimpleNamespace

from support import isolation, net, procfs
from support.build import need_linux, need_root
from support.case import Case
from support.certs import identity
from support.serving import Configured, first_line, rule
from support.tls import TlsCase

AS_NOBODY = ("--user", "nobody")


class AsRoot(Case):
    def setUp(self):
        need_root()
        super().setUp()
        self.nobody = pwd.getpwnam("nobody")
        self.tmp.chmod(0o755)

    def test_every_thread_loses_every_id_group_and_capability(self):
        server = self.listen(*AS_NOBODY, "--workers", 3, "echo", extra_groups=[0, 1])
        self.assert_echoes(self.connect(server.port))
        need_linux()
        for task in os.listdir(f"/proc/{server.pid}/task"):
            thread = SimpleNamespace(pid=task)
            self.assertEqual(procfs.status_field(thread, "Uid"), [str(self.nobody.pw_uid)] * 4)
            self.assertEqual(procfs.status_field(thread, "Gid"), [str(self.nobody.pw_gid)] * 4)
            self.assertFalse({"0", "1"} & set(procfs.status_field(thread, "Groups")))
            self.assertEqual(int(procfs.status_field(thread, "CapPrm")[0], 16), 0)

    def test_it_binds_first_and_commands_run_as_the_user(self):
        server = self.start("-l", "unix:sock", *AS_NOBODY, "exec", "--", "id", "-u")
        server.wait_err("Listening on")
        self.assertEqual(int(first_line(self.tmp / "sock")), self.nobody.pw_uid)

    def test_listen_mode_drops_them_too(self):
        listener = self.listen(*AS_NOBODY)
        self.connect(listener.port).sendall(b"hello")
        listener.wait_out(b"hello")
        self.assertEqual(procfs.status_field(listener, "Uid"), [str(self.nobody.pw_uid)] * 4)

    def test_reload_keeps_what_root_bound_and_cannot_bind_more(self):
        port = self.free_port()
        rules = ["-l unix:privileged echo"]
        server = Configured(self, rules, *AS_NOBODY)
        server.reload_fails([*rules, "-l unix:another echo"], "another.*Permission denied")
        server.offer([*rules, rule(port, "echo")])
        server.process.wait_for(lambda: net.accepts(port), "the new rule")
        self.assert_echoes(self.connect(self.tmp / "privileged"))


class AsRootWithTls(TlsCase):
    def test_key_that_only_root_can_read_serves_on_after_a_failed_reload(self):
        need_root()
        key = self.file("own.key", identity("server").key.read_text())
        key.chmod(0o600)
        server = self.listen_tls(*AS_NOBODY, "echo",
                                 credentials=["--cert", identity("server").cert, "--key", key])
        server.signal(signal.SIGHUP)
        server.wait_err("Permission denied")
        self.assert_echoes(self.connect_tls(server.port))


class AsAnyone(Case):
    def test_unknown_user_is_refused_even_in_a_dry_run(self):
        for options in [], ["--dry-run"]:
            self.assert_fails(self.start(*options, "-l", "127.0.0.1:0", "--user", "no-such-user",
                                         "echo"), 2, "no-such-user")

    def test_server_that_cannot_change_its_user_does_not_serve(self):
        # The namespace has no other user.
        server = isolation.start_unshared(self, [], "-l", "127.0.0.1:0", *AS_NOBODY, "echo")
        self.assert_fails(server, 1, "nobody")
