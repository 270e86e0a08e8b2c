"""-z on datagram targets."""

import json

from support import datagrams, net
from support.case import Case


class DatagramCheck(Case):
    def check(self, *args, timeout="300ms"):
        return self.aerelay("-zv", "-w", timeout, *args)

    def assert_result(self, check, status, word):
        self.assert_status(check, status)
        self.assertIn(word, check.err)

    def test_refused_port_fails(self):
        self.assert_result(self.check("-u", net.LOOPBACK, self.free_port()), 1, "refused")

    def test_plain_check_says_nothing(self):
        check = self.aerelay("-zu", net.LOOPBACK, self.free_port())
        self.assertEqual((check.status, check.out, check.err), (1, b"", ""))

    def test_silent_port_passes(self):
        self.assert_result(self.check(datagrams.Server(self).target), 0, "silent")

    def test_silent_port_passes_without_waiting_for_the_connect_timeout(self):
        self.assertEqual(self.start("-z", datagrams.Server(self).target).wait(timeout=10), 0)

    def test_replying_port_passes(self):
        server = datagrams.Server(self, lambda _data, _sender: b"here")
        self.assert_result(self.check(server.target, timeout="10s"), 0, "replied")

    def test_silence_fails_with_send_or_expect(self):
        for option in "--send", "--expect":
            with self.subTest(option):
                check = self.check(option, "ping", datagrams.Server(self).target)
                self.assert_result(check, 1, "silent")

    def test_send_is_one_datagram_and_an_empty_reply_counts(self):
        server = datagrams.Server(self)
        check = self.start("-z", "--send", r"a\x00b\n", server.target)
        data, sender = server.take()
        self.assertEqual(data, b"a\0b\n")
        server.socket.sendto(b"", sender)
        self.assert_status(check, 0)

    def test_expect_judges_the_reply(self):
        target = datagrams.Server(self, lambda data, _sender: data.upper()).target
        self.assert_status(self.check("--send", "ping", "--expect", "PING", target, timeout=10), 0)
        self.assert_status(self.check("--send", "ping", "--expect", "PONG", target), 1)

    def test_closed_passes_only_when_refused(self):
        self.assert_status(self.check("--closed", "-u", net.LOOPBACK, self.free_port()), 0)
        self.assert_status(self.check("--closed", datagrams.Server(self).target), 1)

    def test_wait_retries_until_there_is_an_answer(self):
        server = datagrams.Server(self)
        check = self.start("-z", "--wait", "20s", "-w", "200ms", "--send", "ping", server.target)
        server.take()
        server.socket.close()
        datagrams.Server(self, datagrams.echo, server.port)
        self.assert_status(check, 0)

    def test_json_results_mix_with_tcp_in_the_order_given(self):
        targets = [f"udp://127.0.0.1:{self.free_port()}", self.serve().target,
                   datagrams.Server(self, datagrams.echo).target]
        check = self.aerelay("-z", "--json", *targets)
        self.assert_status(check, 1)
        results = [json.loads(line) for line in check.out.splitlines()]
        self.assertEqual([result["ok"] for result in results], [False, True, True])

    def test_unix_socket_passes_while_it_is_bound(self):
        server = datagrams.Server(self, datagrams.echo, self.tmp / "live")
        self.assert_status(self.check("--send", "ping", server.target, timeout=10), 0)
        dead = datagrams.Server(self, address=self.tmp / "dead")
        dead.socket.close()
        self.assert_result(self.check(dead.target), 1, "refused")
