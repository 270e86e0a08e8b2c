"""What start-up and --dry-run find out, and how long they may take over it."""

import os
import pwd
import signal
import socket

from support import build, isolation, net
from support.case import Case
from support.certs import identity
from support.resolver import Resolver
from support.serving import Configured, rule
from support.tls import TlsCase

ANY_PORT = ("-l", f"{net.LOOPBACK}:0")


class DryRun(Case):
    def dry_run(self, *args, **options):
        return self.start("--dry-run", *args, **options)

    def test_command_that_cannot_be_run(self):
        self.file("plain")
        for words in [*ANY_PORT, "exec"], ["-z", "127.0.0.1:1"]:
            for command, cause in [("no-such-command", "No such file"), ("./absent", "No such"),
                                   ("./plain", "Permission denied"), ("/", "Permission denied")]:
                self.assert_fails(self.dry_run(*words, "--", command), 1, command, cause)
            self.assert_status(self.dry_run(*words, "--", "sh"), 0)

    def test_command_is_searched_as_it_will_be(self):
        self.file("tool", "#!/bin/sh\n").chmod(0o755)
        for path, status in ("/nowhere", 1), (f"/nowhere:{self.tmp}", 0), ("/nowhere:", 0):
            self.assert_status(self.dry_run(*ANY_PORT, "exec", "--", "tool", env={"PATH": path}),
                               status)

    def test_socket_that_cannot_be_made(self):
        self.file("file")
        for address, cause in [("unix:absent/sock", "directory"), ("unix:file", "exists"),
                               ("unixgram:absent/sock", "directory"), ("unix:file/x", "directory")]:
            config = self.file("rules", f"-l unix:good echo\n-l {address} echo\n")
            self.assert_fails(self.dry_run("--config", config), 1, "rules:2", address, cause)
        self.assertFalse((self.tmp / "good").exists())

    def test_socket_of_the_running_server_is_no_obstacle(self):
        server = Configured(self, ["-l unix:sock echo"])
        self.assert_status(self.dry_run("--config", server.path), 0)
        self.assert_echoes(self.connect(self.tmp / "sock"))


class DryRunWithTls(TlsCase):
    def test_expired_certificate(self):
        old = identity("expired")
        for words in [["-l", "tls://127.0.0.1:0", "--cert", old.cert, "--key", old.key, "echo"],
                      ["tls://127.0.0.1:1", "--client-cert", old.cert, "--client-key", old.key]]:
            self.assert_fails(self.start("--dry-run", *words), 5, old.cert.name, "expired")

    def test_files_that_the_user_could_not_reload_or_run(self):
        build.need_root()
        self.tmp.chmod(0o755)
        own = identity("server")
        files = [self.file("key", own.key.read_text()), self.file("cert", own.cert.read_text()),
                 self.file("tool", "#!/bin/sh\n"),
                 self.file("rules", "-l tls://127.0.0.1:0 --cert cert --key key exec -- ./tool")]
        words = ["--dry-run", "--config", "rules", "--user", "nobody"]
        for private in files:
            for file in files:
                file.chmod(0o700 if file is private else 0o755)
            run = self.aerelay(*words)
            self.assertNotEqual(run.status, 0)
            self.assert_fails(run, run.status, private.name, "Permission denied")
        files[-1].chmod(0o644)
        self.assert_status(self.start(*words), 0)


class SilentResolver(Case):
    def setUp(self):
        super().setUp()
        self.resolver = Resolver(self)
        self.resolver.set("silent.test", "127.0.0.1", delay=100)

    def test_deadlines_hold(self):
        def check(status, *words):
            self.assert_fails(self.start(*words), status, "timed out")

        forms = [["-l", "silent.test:0"], ["-l", "silent.test:0", "echo"],
                 ["-s", "silent.test", "127.0.0.1:1"]]
        limits = ["--max-time", "--connect-timeout", "-w"]
        self.check_each(check, [
            *((4, *form, limit, "200ms") for form in forms for limit in limits),
            *((1, "-zv", *forms[2], limit, "200ms") for limit in limits),
            (4, "-l", "0", "relay", "silent.test:1", "--max-time", "200ms")])

    def test_server_starts_without_the_name_of_its_target(self):
        network = isolation.start_unshared(self, ["--net"], "-l", "0", "-w", "200ms", "relay",
                                           "silent.test:1")
        self.assertGreater(network.port, 0)

    def test_signals_hold(self):
        for count, (mode, number, status) in enumerate([
                (["echo"], signal.SIGTERM, 0), (["echo"], signal.SIGINT, -signal.SIGINT),
                ([], signal.SIGTERM, -signal.SIGTERM),
                (["--dry-run", "echo"], signal.SIGTERM, -signal.SIGTERM)], 1):
            process = self.start("-l", "silent.test:0", *mode)
            process.wait_for(lambda: len(self.resolver.lookups()) == count, "the lookup")
            process.signal(number)
            self.assert_status(process, status)

    def test_signals_hold_as_pid_1(self):
        parent = isolation.start_unshared(self, ["--pid", "--fork", "--kill-child"],
                                          "-l", "silent.test:0")
        parent.wait_for(self.resolver.lookups, "the lookup")
        with open(f"/proc/{parent.pid}/task/{parent.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGTERM)
        self.assert_status(parent, 128 + signal.SIGTERM)


class SilentFifo(Case):
    def test_max_time_holds_with_no_writer_or_a_silent_one(self):
        def check(fifo, status, *words):
            self.assert_fails(self.start("--max-time", "100ms", *words, fifo), status, "timed out")

        for name in "unopened", "silent":
            os.mkfifo(self.tmp / name)
        self.addCleanup(os.close, os.open(self.tmp / "silent", os.O_RDWR))
        forms = [(4, "--config")]
        if build.has_tls():
            forms += [(4, "-l", "tls://127.0.0.1:0", "--cert"),
                      (1, "-zv", "tls://127.0.0.1:1", "--ca")]
        self.check_each(check, [(fifo, *form) for fifo in ("unopened", "silent") for form in forms])


class SocketOwner(Case):
    def setUp(self):
        build.need_root()
        super().setUp()
        self.nobody = pwd.getpwnam("nobody")
        self.tmp.chmod(0o755)

    def owner(self, name):
        status = (self.tmp / name).stat()
        return status.st_uid, status.st_gid

    def test_it_is_the_user_unless_the_rule_names_one(self):
        rules = ["-l unix:a echo", "-l unixgram:b echo", "-l unix:c --unix-owner 12:34 echo",
                 "-l unix:d --unix-owner root --unix-mode 600 echo"]
        server = Configured(self, rules, "--user", "nobody")
        server.offer(rules)
        server.process.wait_err("reloaded 4 rules")
        own = self.nobody.pw_uid, self.nobody.pw_gid
        self.assertEqual([self.owner(name) for name in "abcd"], [own, own, (12, 34), (0, 0)])
        self.assertEqual(len(server.process.err.splitlines()), 5, server.process.err)

    def test_listen_mode_gives_it_away_too(self):
        self.start("-v", "-l", "unix:sock", "--user", "nobody").wait_err("Listening on")
        self.assertEqual(self.owner("sock")[0], self.nobody.pw_uid)

    def test_reload_changes_it_or_says_why_not(self):
        server = Configured(self, ["-l unix:a echo"])
        server.reload(["-l unix:a --unix-owner nobody:0 echo"])
        self.assertEqual(self.owner("a"), (self.nobody.pw_uid, 0))
        server = Configured(self, ["-l unix:b echo"], "--user", "nobody", name="other")
        server.reload_fails(["-l unix:b --unix-owner root echo"], "owner of b.*not permitted")

    def test_bad_use(self):
        for owner, word in ("no-such-user", "no user"), ("root:no-such-group", "no group"):
            self.assert_fails(self.start("-l", "unix:a", "--unix-owner", owner, "echo"), 2, word)
        self.assert_fails(self.start(*ANY_PORT, "--unix-owner", "root", "echo"), 2, "--unix-owner")


class InheritedBuffers(Case):
    def size_after_start(self, sock, *options):
        sock.bind((net.LOOPBACK, 0))
        server = self.start_in_shell('exec "$@" 3<&0 </dev/null', "-l", "fd:3", *options, "echo",
                                     stdin=sock)
        server.wait_err("Listening on")
        return sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)

    def datagram_socket(self, option, size):
        sock = self.closing(socket.socket(type=socket.SOCK_DGRAM))
        try:
            sock.setsockopt(socket.SOL_SOCKET, option, size)
        except PermissionError:
            self.skipTest("may not exceed the system's limit on buffers")
        return sock, sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)

    def test_large_one_is_kept_unless_a_size_is_given(self):
        build.need_linux()
        so_rcvbufforce = 33
        sock, before = self.datagram_socket(so_rcvbufforce, 32 << 20)
        self.assertEqual(self.size_after_start(sock), before)
        sock, before = self.datagram_socket(so_rcvbufforce, 32 << 20)
        self.assertLess(self.size_after_start(sock, "-I", "64k"), before)

    def test_small_one_grows(self):
        sock, before = self.datagram_socket(socket.SO_RCVBUF, 8192)
        self.assertGreater(self.size_after_start(sock), before)


class LineDelay(Case):
    def test_command_line_names_the_idle_timeout(self):
        for mode in ["relay", "127.0.0.1:1"], ["echo"], ["exec", "--", "cat"]:
            self.assert_fails(self.start(*ANY_PORT, "-i", 5, *mode), 2, "-i ", "--idle-timeout")
        self.assert_fails(self.start("127.0.0.1:1", "-i", 5, "relay", "127.0.0.1:2"), 2,
                          "--idle-timeout")

    def test_config_file_loads_with_one_notice(self):
        port = self.free_port()
        server = Configured(self, [rule(0, "echo"), rule(port, "-i 5 echo"), rule(0, "-i 5 echo")])
        server.process.wait_err("Listening on", 3)
        self.assert_echoes(self.connect(port))
        self.assertEqual(server.process.err.count("--idle-timeout"), 1)
        self.assertIn("conf:2: -i", server.process.err)
