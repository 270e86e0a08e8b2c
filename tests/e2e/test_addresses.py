"""The forms of TCP addresses, and where a bare port listens."""

import socket

from support import build, isolation, net, procfs
from support.case import Case
from support.process import LISTENING

# A local address that a loopback-only listener does not answer on.
OTHER_LOCAL = "127.0.0.2"


class Connecting(Case):
    def assert_reaches(self, host, *words):
        server = self.serve(net.sends(b"hello"), (host, 0))
        process = self.aerelay(*[word.format(server.port) for word in words])
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"hello")

    def test_host_and_port_as_two_words(self):
        self.assert_reaches("127.0.0.1", "127.0.0.1", "{}")

    def test_host_and_port_as_one_word(self):
        self.assert_reaches("127.0.0.1", "127.0.0.1:{}")

    def test_tcp_scheme(self):
        self.assert_reaches("127.0.0.1", "tcp://127.0.0.1:{}")

    def test_scheme_overrides_the_default_protocol(self):
        self.assert_reaches("127.0.0.1", "-u", "tcp://127.0.0.1:{}")

    def test_localhost(self):
        self.assert_reaches("127.0.0.1", "localhost", "{}")

    def test_ipv6_in_brackets(self):
        build.need_ipv6()
        self.assert_reaches("::1", "[::1]:{}")

    def test_ipv6_as_two_words(self):
        build.need_ipv6()
        self.assert_reaches("::1", "::1", "{}")

    def test_source_port(self):
        server, source = self.serve(lambda peer: peer.getpeername()), self.free_port()
        self.start("-p", source, server.target)
        self.assertEqual(server.result()[1], source)

    def test_source_address(self):
        build.need_linux()
        server = self.serve(lambda peer: peer.getpeername())
        self.start("-s", OTHER_LOCAL, server.target)
        self.assertEqual(server.result()[0], OTHER_LOCAL)

    def test_address_of_the_excluded_family_is_not_tried(self):
        server = self.serve(net.sends(b"hello"))
        process = self.aerelay("-6", server.target)
        self.assert_fails(process, 3, "IPv6")
        self.assertEqual(server.sessions, [])

    def test_a_socket_that_connects_to_itself_counts_as_refused(self):
        port = self.free_port()
        self.assert_fails(self.aerelay("-p", port, net.LOOPBACK, port), 1, port)


class Listening(Case):
    def assert_serves(self, command, answered, refused=()):
        """Run an echo server on a port that replaces {}, and try it at several local hosts."""
        build.need_linux()
        if "::1" in (*answered, *refused):
            build.need_ipv6()
        port = self.free_port()
        self.start(*command.format(port).split(), "echo").wait_err(str(port))
        for host in answered:
            self.assert_echoes(self.connect((host, port)))
        for host in refused:
            self.assertFalse(net.accepts((host, port)), host)

    def test_host_and_port_as_two_words(self):
        self.assert_serves("-l 127.0.0.2 {}", [OTHER_LOCAL], [net.LOOPBACK])

    def test_tcp_scheme(self):
        self.assert_serves("-l tcp://127.0.0.2:{}", [OTHER_LOCAL], [net.LOOPBACK])

    def test_host_with_p(self):
        self.assert_serves("-l 127.0.0.2 -p {}", [OTHER_LOCAL], [net.LOOPBACK])

    def test_s_with_p(self):
        self.assert_serves("-l -s 127.0.0.2 -p {}", [OTHER_LOCAL], [net.LOOPBACK])

    def test_ipv6_in_brackets(self):
        self.assert_serves("-l [::1]:{}", ["::1"], [net.LOOPBACK])

    def test_ipv6_as_two_words(self):
        self.assert_serves("-l ::1 {}", ["::1"], [net.LOOPBACK])

    def test_bare_port_is_every_interface(self):
        self.assert_serves("-l {}", [net.LOOPBACK, OTHER_LOCAL])

    def test_p_alone_is_every_interface(self):
        self.assert_serves("-lp {}", [net.LOOPBACK, OTHER_LOCAL])

    def test_colon_port_is_both_families(self):
        self.assert_serves("-l :{}", [OTHER_LOCAL, "::1"])

    def test_4_leaves_out_ipv6(self):
        self.assert_serves("-4 -l {}", [net.LOOPBACK], ["::1"])

    def test_6_leaves_out_ipv4(self):
        self.assert_serves("-6 -l {}", ["::1"], [net.LOOPBACK])

    def test_port_zero_is_the_same_for_both_families(self):
        build.need_ipv6()
        port = self.start("-l", ":0", "echo").port
        for host in net.LOOPBACK, "::1":
            self.assert_echoes(self.connect((host, port)))

    def test_port_zero_is_printed_even_when_quiet(self):
        process = self.listen("--quiet", "echo")
        self.assertEqual(process.wait_err(LISTENING)[1], net.LOOPBACK)

    def test_service_name_with_a_hyphen_is_no_range(self):
        try:
            port = socket.getservbyname("http-alt", "tcp")
        except OSError:
            self.skipTest("this system does not know http-alt")
        process = isolation.start_unshared(self, ["--net"], "-v", "-l", ":http-alt")
        self.assertEqual(process.port, port)

    def test_port_in_use_is_status_1(self):
        server = self.serve()
        self.assert_fails(self.aerelay("-l", server.target), 1, server.port, "in use")

    def test_port_in_use_in_one_family_is_not_half_served(self):
        port = self.serve(address=self.free_port()).port
        self.assert_fails(self.aerelay("-l", f":{port}", "echo"), 1, port, "in use")

    def test_port_can_be_used_again_at_once(self):
        port = self.free_port()
        for _ in range(2):
            process = self.start("-v", "-l", net.LOOPBACK, port, stdin=b"hello")
            with net.connect(process.port) as client:
                self.assertEqual(net.read_all(client), b"hello")
            self.assert_status(process, 0)

    def test_inherited_listener(self):
        server = self.serve()
        fd = server.socket.fileno()
        self.start("-l", f"fd:{fd}", "echo", pass_fds=[fd])
        self.assert_echoes(self.connect(server.port))

    def test_inherited_descriptor_that_is_no_socket_is_status_1(self):
        fd = self.closing(open(self.file("plain"))).fileno()
        self.assert_fails(self.aerelay("-l", f"fd:{fd}", "echo", pass_fds=[fd]), 1, f"fd:{fd}")

    def test_descriptor_that_was_not_inherited_is_status_1(self):
        self.assert_fails(self.aerelay("-l", "fd:3", "echo"), 1, "fd:3")

    def test_inherited_listener_that_was_shut_down_is_an_error(self):
        build.need_linux()
        listener = self.closing(socket.create_server((net.LOOPBACK, 0)))
        process = self.start("-v", "-l", f"fd:{listener.fileno()}", pass_fds=[listener.fileno()])
        process.wait_err("Listening on")
        listener.shutdown(socket.SHUT_RD)
        self.assert_fails(process, 1, "accept")


class BarePort(Case):
    def assert_private(self, *target):
        build.need_linux()
        port = self.free_port()
        process = self.start("-l", port, "relay", *target)
        process.wait_err(rf"(?<![\w.\]]):{port}\b")
        self.assertIn("loopback", process.err)
        self.assert_echoes(self.connect(port))
        self.assertFalse(net.accepts((OTHER_LOCAL, port)))

    def test_target_on_loopback_is_not_published(self):
        self.assert_private(net.LOOPBACK, self.serve(net.echo).port)

    def test_target_anywhere_in_the_loopback_network_is_not_published(self):
        build.need_linux()
        self.assert_private(self.serve(net.echo, ("127.9.8.7", 0)).target)

    def test_target_on_ipv6_loopback_is_not_published(self):
        build.need_ipv6()
        self.assert_private(self.serve(net.echo, ("::1", 0)).target)

    def test_target_on_mapped_loopback_is_not_published(self):
        build.need_ipv6()
        self.assert_private(f"[::ffff:127.0.0.1]:{self.serve(net.echo).port}")

    def test_target_on_the_unspecified_address_is_not_published(self):
        self.assert_private(f"0.0.0.0:{self.serve(net.echo).port}")

    def test_target_named_localhost_is_not_published(self):
        self.assert_private(f"localhost:{self.serve(net.echo).port}")

    def test_target_on_a_unix_socket_is_not_published(self):
        self.assert_private(self.serve(net.echo, self.tmp / "sock").target)

    def test_colon_port_publishes_a_private_target(self):
        build.need_linux()
        process = self.start("-l", ":0", "relay", self.serve(net.echo).target)
        self.assert_echoes(self.connect((OTHER_LOCAL, process.port)))

    def test_remote_target_is_published(self):
        # The namespace has no interface that is up, so neither side can be reached.
        process = isolation.start_unshared(self, ["--net"], "-l", 0, "relay", "203.0.113.1:9")
        hosts = procfs.listening_hosts(process, process.port)
        self.assertEqual(set("".join(hosts)), {"0"})

    def test_the_way_to_publish_keeps_the_protocol(self):
        process = self.start("-l", "udp://0", "relay", "udp://127.0.0.1:9")
        process.wait_err(rf"write udp://:{process.port} ")
