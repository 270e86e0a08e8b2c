"""Listen mode, with and without -k."""

import socket

from support import flow, links, net, procfs
from support.case import Case
from support.data import MIB, payload
from support.process import PIPE
from support.waiting import wait_until


class OneClient(Case):
    def test_serving_a_file_ends_by_itself(self):
        data = payload(4 * MIB)
        process, client = links.listening(self, stdin=self.closing(open(self.file("input", data))))
        self.assert_same(net.read_all(client), data)
        client.close()
        self.assert_status(process, 0)

    def test_empty_stdin_leaves_the_sender_alone(self):
        data = payload(4 * MIB)
        process, client = links.listening(self)
        self.assertTrue(flow.is_quiet(client))
        self.assertEqual(net.exchange(client, data), b"")
        self.assert_status(process, 0)
        self.assert_same(process.out, data)

    def test_N_half_closes_although_stdin_is_empty(self):
        process, client = links.listening(self, "-N")
        self.assertEqual(net.read_all(client), b"")
        net.send_and_shut(client, b"after the half-close")
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"after the half-close")

    def test_exits_after_a_sender_although_stdin_is_an_idle_pipe(self):
        process, client = links.listening(self, stdin=PIPE)
        net.send_and_shut(client, b"hello")
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"hello")

    def test_a_second_client_is_refused(self):
        process, client = links.listening(self)
        client.sendall(b"first")
        process.wait_out(b"first")
        self.assertFalse(net.accepts(process.port))

    def test_reset_is_status_6(self):
        process, client = links.listening(self)
        client.sendall(b"partial")
        process.wait_out(b"partial")
        net.reset(client)
        self.assert_fails(process, 6, "reset")

    def test_v_reports_as_nc_does(self):
        port = self.free_port()
        process = self.start("-nvl", net.LOOPBACK, port)
        process.wait_err(rf"^Listening on 127\.0\.0\.1 {port}$")
        source = self.connect(port).getsockname()[1]
        process.wait_err(rf"^Connection received on 127\.0\.0\.1 {source}$")

    def test_a_fixed_port_prints_nothing(self):
        port = self.free_port()
        process = self.start("-l", net.LOOPBACK, port)
        process.wait_for(lambda: net.accepts(port), "a listener")
        self.assert_status(process, 0)
        self.assertEqual(process.err, "")


class KeepListening(Case):
    def send(self, process, data):
        self.assertEqual(net.exchange(self.connect(process.port), data), b"")
        process.wait_out(data)

    def test_clients_follow_each_other_on_stdout(self):
        process = self.listen("-k")
        for word in b"one ", b"two ", b"three":
            self.send(process, word)
        self.assertEqual(process.out, b"one two three")

    def test_the_next_client_waits_for_its_turn(self):
        process, first = links.listening(self, "-k")
        first.sendall(b"first ")
        process.wait_out(b"first ")
        second = self.connect(process.port)
        net.send_and_shut(second, b"second")
        self.assertTrue(flow.is_quiet(second))
        net.send_and_shut(first, b"still first ")
        process.wait_out(b"second")
        self.assertEqual(process.out, b"first still first second")

    def test_a_reset_ends_only_that_client(self):
        process, client = links.listening(self, "-k")
        client.sendall(b"broken")
        process.wait_out(b"broken")
        net.reset(client)
        self.send(process, b"next")

    def test_an_idle_pipe_on_stdin_does_not_hold_up_the_next_client(self):
        process = self.listen("-k", stdin=PIPE)
        self.send(process, b"one")
        self.send(process, b"two")

    def test_a_probe_that_sends_nothing_does_not_hold_up_the_next_client(self):
        process = self.listen("-k", stdin=PIPE)
        self.assertTrue(net.accepts(process.port))
        self.send(process, b"next")

    def test_stdin_goes_to_the_current_client(self):
        process = self.listen("-k", stdin=PIPE)
        for word in b"one", b"two":
            client = self.connect(process.port)
            client.sendall(word)
            process.wait_out(word)
            process.write(word.upper())
            self.assertEqual(net.read_exactly(client, 3), word.upper())
            client.close()

    def test_goes_on_after_stdin_has_ended(self):
        process, client = links.listening(self, "-k", stdin=b"only once")
        self.assertEqual(net.read_all(client), b"only once")
        client.shutdown(socket.SHUT_WR)
        self.send(process, b"next")

    def test_w_drops_a_silent_client_for_the_next(self):
        process, silent = links.listening(self, "-k", "-w", "500ms")
        self.connect(process.port).sendall(b"next")
        self.assertEqual(net.read_to_end(silent)[0], b"")
        process.wait_out(b"next")

    def test_a_broken_stdout_ends_it(self):
        process, client = links.listening(self, "-k", stdout=PIPE)
        process.stdout.close()
        client.sendall(b"unwritable")
        self.assert_status(process, 6)

    def test_clients_leave_no_sockets_behind(self):
        process = self.listen("-k")
        self.send(process, b"the first opens stdin and stdout, which may take sockets")
        before = procfs.socket_count(process)
        for number in range(20):
            self.send(process, b"<%d>" % number)
        wait_until(lambda: procfs.socket_count(process) <= before, "the sockets to be closed")
