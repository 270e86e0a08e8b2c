"""exec: one command per client."""

import os
import signal
import sys

from support import flow, isolation, net, procfs
from support.build import need_ipv6, need_linux
from support.case import Case
from support.data import MIB, payload
from support.serving import Configured, first_line, is_served, read_line, wait_totals
from support.waiting import Background, wait_until

SHOW_PEER = 'echo "$AERELAY_PEER_ADDR $AERELAY_PEER_PORT"'
LIST_DESCRIPTORS = "import os; print(*[n for n in range(256) if os.path.exists(f'/dev/fd/{n}')])"


def exists(pid):
    """True also for a process that has ended and was not reaped."""
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


class ExecCase(Case):
    def script(self, script, *args, **options):
        return self.listen(*args, "exec", "--", "sh", "-c", script, **options)

    def output(self, *command, stdin=b""):
        return net.exchange(self.connect(self.listen("exec", "--", *command).port), stdin)

    def session(self, server):
        """A new client of a script that starts with `echo $$`, and the id of its process."""
        client = self.connect(server.port)
        return client, int(read_line(client))

    def assert_reaped(self, pid):
        wait_until(lambda: not exists(pid), f"the end of process {pid}")


class Streams(ExecCase):
    def test_bulk_data_crosses_the_command_both_ways_at_once(self):
        data = payload(8 * MIB)
        self.assert_same(self.output("cat", stdin=data), data)

    def test_half_close_is_the_end_of_stdin_and_the_answer_still_comes(self):
        self.assertEqual(int(self.output("wc", "-c", stdin=bytes(MIB))), MIB)

    def test_clients_have_a_command_each(self):
        port = self.listen("exec", "--", "cat").port
        clients = [self.connect(port) for _ in range(10)]
        for seed, client in reversed(list(enumerate(clients))):
            self.assert_echoes(client, payload(100, seed))

    def test_exit_of_the_command_ends_the_connection_after_all_its_output(self):
        data = payload(4 * MIB)
        server = self.listen("exec", "--", "cat", self.file("large", data))
        self.assert_same(net.read_all(self.connect(server.port)), data)

    def test_command_that_ignores_its_input_is_heard_in_full(self):
        data = payload(4 * MIB)
        self.assert_same(self.output("cat", self.file("large", data), stdin=bytes(MIB)), data)

    def test_command_that_closed_its_stdout_still_gets_its_input(self):
        client = self.connect(self.script("exec cat >upload").port)
        self.assertEqual(net.read_all(client), b"")
        data = payload(2 * MIB)
        net.send_and_shut(client, data)
        wait_until(lambda: (self.tmp / "upload").read_bytes() == data, "the whole upload")

    def test_command_may_finish_its_work_after_a_clean_end(self):
        server = self.script("exec >&-; cat >draft; sleep 0.3; mv draft upload")
        net.exchange(self.connect(server.port), b"data")
        wait_until((self.tmp / "upload").exists, "the command's last step")

    def test_output_of_a_background_job_is_delivered_after_the_command_has_exited(self):
        self.assertEqual(self.output("sh", "-c", "(sleep 0.2; echo late) &"), b"late\n")

    def test_stdin_and_stdout_can_be_opened_by_name(self):
        self.assertEqual(self.output("sh", "-c", "cat /dev/stdin >/dev/stdout", stdin=b"hi"), b"hi")

    def test_stderr_goes_to_the_log_and_not_to_the_client(self):
        server = self.script("echo secret >&2; echo public")
        self.assertEqual(net.read_all(self.connect(server.port)), b"public\n")
        server.wait_err("^secret$")

    def test_command_that_does_not_read_holds_back_only_its_client(self):
        server = self.script("echo $$; exec sleep 60")
        client, _ = self.session(server)
        self.assertTrue(flow.send_until_stalled(client, bytes(64 * MIB)))
        self.assertTrue(procfs.is_idle(server))
        self.session(server)

    def test_stats_count_its_bytes(self):
        server = self.script("cat >/dev/null; printf abc", "--json")
        net.exchange(self.connect(server.port), bytes(1000))
        wait_totals(server, accepted=1, active=0, failed=0, bytes_in=1000, bytes_out=3)


class Surroundings(ExecCase):
    def test_words_reach_the_command_untouched_by_a_shell_or_by_aerelay(self):
        words = ["$HOME", "*", "a b", "", ";", "-v", "--help", "--", "relay"]
        self.assertEqual(self.output("printf", r"%s\n", *words).decode().splitlines(), words)

    def test_peer_variables_replace_inherited_ones(self):
        stale = {"AERELAY_PEER_ADDR": "stale", "AERELAY_PEER_PORT": "stale", "OTHER": "kept"}
        client = self.connect(self.listen("exec", "--", "env", env=stale).port)
        lines = net.read_all(client).decode().splitlines()
        self.assertCountEqual([line for line in lines if line.split("=")[0] in stale],
                              ["AERELAY_PEER_ADDR=127.0.0.1", "OTHER=kept",
                               f"AERELAY_PEER_PORT={client.getsockname()[1]}"])

    def test_peer_address_is_plain_in_both_families(self):
        need_ipv6()
        port = self.start("-l", ":0", "exec", "--", "sh", "-c", SHOW_PEER).port
        for host in net.LOOPBACK, "::1":
            client = self.connect((host, port))
            self.assertEqual(read_line(client), f"{host} {client.getsockname()[1]}")

    def test_unix_client_does_not_inherit_a_peer(self):
        server = self.start("-l", "unix:sock", "exec", "--", "sh", "-c", SHOW_PEER,
                            env={"AERELAY_PEER_ADDR": "stale", "AERELAY_PEER_PORT": "stale"})
        server.wait_err("Listening on")
        self.assertNotIn("stale", first_line(self.tmp / "sock"))

    def test_no_descriptor_of_the_server_reaches_the_command(self):
        need_linux()
        inherited, port = self.serve(), self.free_port(2)
        fd = inherited.socket.fileno()
        Configured(self, [f'-l fd:{fd} exec -- {sys.executable} -c "{LIST_DESCRIPTORS}"',
                          f"-l 127.0.0.1:{port} relay {self.serve(net.echo).target}",
                          f"-l udp://127.0.0.1:{port} echo",
                          f"-l 127.0.0.1:{port + 1} exec -- cat"], "--workers", 2, pass_fds=[fd])
        net.exchange(self.connect(port), bytes(4 * MIB))
        for other in port, port + 1:
            self.assert_echoes(self.connect(other))
        self.assertEqual(first_line(inherited.port), "0 1 2")

    def test_no_signal_is_blocked_or_ignored_in_the_command(self):
        need_linux()
        masks = self.output("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").split()[1::2]
        classic_signals = (1 << 31) - 1
        self.assertEqual([int(mask, 16) & classic_signals for mask in masks], [0, 0])

    def test_bare_port_is_loopback_only(self):
        need_linux()
        server = self.start("-l", 0, "exec", "--", "cat")
        self.assert_echoes(self.connect(server.port))
        self.assertFalse(net.accepts(("127.0.0.2", server.port)))
        self.assertIn("loopback", server.err)


class Children(ExecCase):
    def test_children_that_end_together_are_all_reaped(self):
        for workers in 1, 3:
            server = self.script("echo $$; exec cat", "--workers", workers)
            sessions = [self.session(server) for _ in range(20)]
            for client, _ in sessions:
                client.close()
            for _, pid in sessions:
                self.assert_reaped(pid)

    def test_clients_leave_no_descriptor_behind(self):
        server = self.script("echo $$; exec cat")
        before = len(procfs.descriptors(server))
        for end in [net.reset, lambda client: client.close()] * 10:
            end(self.session(server)[0])
        server.wait_for(lambda: len(procfs.descriptors(server)) <= before + 4, "a few at most")

    def test_max_conns_bounds_the_children(self):
        server = self.script("echo $$; exec cat", "--max-conns", 2)
        (first, _), _ = self.session(server), self.session(server)
        third = self.connect(server.port)
        self.assertTrue(flow.is_quiet(third))
        first.close()
        self.assertTrue(exists(int(read_line(third))))

    def test_child_that_outlives_its_connection_still_counts(self):
        server = self.script("echo $$; exec sleep 60 <&- >&-", "--max-conns", 1)
        first, pid = self.session(server)
        first.close()
        second = self.connect(server.port)
        self.assertTrue(flow.is_quiet(second) or not exists(pid))
        if exists(pid):
            os.kill(pid, signal.SIGKILL)
        read_line(second)

    def test_places_are_freed_although_the_parent_ignored_sigchld(self):
        server = self.script("echo hi", "--max-conns", 1,
                             preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        self.assertEqual([first_line(server.port) for _ in range(3)], ["hi"] * 3)

    def test_client_that_leaves_ends_an_endless_writer(self):
        client, pid = self.session(self.script("echo $$; exec yes"))
        client.close()
        self.assert_reaped(pid)

    def test_reset_ends_a_command_that_neither_reads_nor_writes(self):
        client, pid = self.session(self.script("echo $$; exec sleep 60"))
        net.reset(client)
        self.assert_reaped(pid)

    def test_idle_timeout_ends_the_command_even_if_it_ignores_sigterm(self):
        server = self.script("trap '' TERM HUP; echo $$; exec sleep 60", "--idle-timeout", "1s")
        self.assert_reaped(self.session(server)[1])

    def test_drain_lets_a_command_finish(self):
        server = self.script("echo $$; exec cat", "--drain", "1h")
        client, _ = self.session(server)
        server.signal(signal.SIGTERM)
        wait_until(lambda: not net.accepts(server.port), "the listener to close")
        self.assertEqual(net.exchange(client, b"last words"), b"last words")
        self.assert_status(server, 0)

    def test_end_of_the_drain_ends_the_commands(self):
        server = self.script("trap 'touch ended; exit' TERM HUP; echo $$; sleep 60 & wait",
                             "--drain", "100ms")
        self.session(server)
        server.signal(signal.SIGTERM)
        self.assert_status(server, 0)
        wait_until((self.tmp / "ended").exists, "a signal to the command")

    def test_sighup_leaves_running_commands_alone(self):
        server = self.script("echo $$; exec cat")
        client, _ = self.session(server)
        server.signal(signal.SIGHUP)
        self.session(server)
        self.assert_echoes(client)

    def test_crowd_under_a_low_descriptor_limit_is_served_in_turn(self):
        port = isolation.start_with_ulimit(self, "-n 40", "exec", "--", "cat").port
        clients = [self.connect(port) for _ in range(30)]
        for task in [Background(net.exchange, client, b"ping") for client in clients]:
            self.assertEqual(task.result(), b"ping")

    def test_client_that_leaves_with_both_directions_full_frees_its_slot(self):
        port = self.listen("--max-conns", 1, "exec", "--", "cat").port
        client = self.connect(port)
        flow.send_until_stalled(client, bytes(128 * MIB))
        client.close()
        self.assert_echoes(self.connect(port))


class Endings(ExecCase):
    """Beyond the table of test_end_of_stream."""

    STUBBORN = "trap '' TERM; echo $$; cat >draft && mv draft done"

    def test_a_failure_is_a_reset_after_all_the_output_and_is_logged(self):
        data = payload(2 * MIB)
        self.file("large", data)
        for last_step, words in [("exit 3", "exited with status 3"),
                                 ("kill -KILL $$", "killed by signal 9"),
                                 ("exec >&-; sleep 0.1; exit 3", "exited with status 3")]:
            with self.subTest(last_step):
                server = self.script(f"cat large; {last_step}")
                received, ending = net.read_to_end(self.connect(server.port))
                self.assert_same(received, data)
                self.assertEqual(ending, "reset")
                server.wait_err(words)

    def test_a_failure_long_after_stdout_closed_is_only_logged(self):
        server = self.script("echo whole; exec >&-; read -r line; exit 3")
        client = self.connect(server.port)
        self.assertEqual(net.read_to_end(client), (b"whole\n", "eof"))
        client.sendall(b"go on\n")
        server.wait_err("exited with status 3")

    def assert_commits_nothing(self, server, end):
        client, pid = self.session(server)
        client.sendall(b"half")
        draft = self.tmp / "draft"
        wait_until(lambda: draft.exists() and draft.read_bytes() == b"half", "the first half")
        end(client)
        wait_until(lambda: procfs.has_ended(pid), f"the end of process {pid}")
        self.assertFalse((self.tmp / "done").exists())

    def test_a_command_that_ignores_sigterm_sees_no_eof_after_a_reset(self):
        self.assert_commits_nothing(self.script(self.STUBBORN), net.reset)

    def test_nor_when_aerelay_exits(self):
        server = self.script(self.STUBBORN)
        self.assert_commits_nothing(server, lambda _: server.signal(signal.SIGINT))

    def test_nor_when_aerelay_exits_just_after_a_reset(self):
        server = self.script(self.STUBBORN, "--drain", 0, "--workers", 2)
        self.assert_commits_nothing(
            server, lambda client: (net.reset(client), server.signal(signal.SIGTERM)))


class Failures(ExecCase):
    def test_command_that_has_gone_fails_its_clients_until_it_is_back(self):
        command = self.file("service", "#!/bin/sh\nexec cat\n")
        command.chmod(0o755)
        server = self.listen("--json", "--max-conns", 1, "exec", "--", command)
        moved = command.rename(self.tmp / "moved")
        self.assertFalse(is_served(server.port))
        server.wait_err("service.*No such file")
        wait_totals(server, failed=1, active=0)
        moved.rename(command)
        self.assertTrue(is_served(server.port))

    def test_failing_command_is_heard_and_the_server_goes_on(self):
        port = self.script("echo sorry; exit 3").port
        self.assertEqual([first_line(port) for _ in range(2)], ["sorry"] * 2)

    def test_command_is_required(self):
        for words in ["exec"], ["exec", "--"]:
            self.assert_fails(self.start("-l", "127.0.0.1:0", *words), 2, "exec")

    def test_datagrams_are_a_usage_error(self):
        self.assert_fails(self.start("-lu", "127.0.0.1:0", "exec", "--", "cat"), 2, "exec")
