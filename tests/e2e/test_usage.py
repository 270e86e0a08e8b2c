"""The command line: help, version, the order of words, and usage errors."""

from support import net
from support.case import Case

USAGE = 2


class Information(Case):
    def test_version_describes_the_build(self):
        process = self.aerelay("--version")
        self.assert_status(process, 0)
        self.assertRegex(process.out.decode(),
                         r"\Aaerelay \d\S*\nevent loop: (epoll|select|kqueue|evport)\n"
                         r"TLS: .+\nfast paths: .+\n\Z")

    def test_help_names_the_modes_and_options(self):
        process = self.aerelay("--help")
        self.assert_status(process, 0)
        for word in ("echo", "relay", "--idle-timeout", "--connect-timeout", "--max-time", "--json",
                     "--keepalive", "--stats", "--unix-mode", "--await-input", "--drain"):
            self.assertIn(word, process.out.decode())

    def test_h_is_help(self):
        self.assertEqual(self.aerelay("-h").out, self.aerelay("--help").out)

    def test_no_arguments_is_a_usage_error(self):
        process = self.aerelay()
        self.assert_status(process, USAGE)
        self.assertEqual(process.out, b"")
        self.assertNotEqual(process.err, "")


class Syntax(Case):
    def test_options_may_stand_between_and_after_the_other_words(self):
        server = self.serve(net.echo)
        process = self.aerelay(net.LOOPBACK, "-n", server.port, "-N", stdin=b"ping")
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"ping")

    def test_posixly_correct_does_not_end_the_options_early(self):
        process = self.aerelay(self.serve(net.echo).target, "-N", stdin=b"ping",
                               env={"POSIXLY_CORRECT": "1"})
        self.assertEqual(process.out, b"ping")

    def test_short_options_bundle_with_a_value_at_the_end(self):
        process = self.aerelay("-Nvw30", self.serve(net.echo).target, stdin=b"ping")
        self.assertEqual(process.out, b"ping")
        self.assertIn("succeeded!", process.err)

    def test_every_unit_of_duration_is_accepted(self):
        server = self.serve(net.sends(b"hello"))
        for duration in "20000000us", "20000ms", "20.5s", "2m", "1h", "30d", "20", "20.5":
            with self.subTest(duration):
                process = self.aerelay(f"--idle-timeout={duration}", server.target)
                self.assert_status(process, 0)
                self.assertEqual(process.out, b"hello")


class UsageErrors(Case):
    def assert_rejected(self, command, *words):
        """PORT in the command stands for a port of this test's on which nothing listens."""
        with self.subTest(command):
            process = self.aerelay(*command.replace("PORT", str(self.free_port())).split())
            self.assert_fails(process, USAGE, *words)
            self.assertEqual(process.out, b"")

    def test_unknown_option(self):
        self.assert_rejected("--frobnicate 127.0.0.1 PORT", "--frobnicate")
        self.assert_rejected("-vY 127.0.0.1 PORT", "-Y")

    def test_option_without_its_value(self):
        self.assert_rejected("127.0.0.1 PORT --idle-timeout", "--idle-timeout")
        self.assert_rejected("127.0.0.1 PORT -w", "-w")

    def test_value_for_an_option_that_takes_none(self):
        self.assert_rejected("-l 127.0.0.1:0 echo --quiet=yes", "--quiet")

    def test_malformed_duration(self):
        for duration in "5x", "1s2", "-3", "ms", "nan", "inf", "0x10", "1.2.3", "9" * 30 + "d":
            self.assert_rejected(f"--idle-timeout {duration} 127.0.0.1 PORT", duration)

    def test_malformed_unix_mode(self):
        for mode in "689", "rw", "77777":
            self.assert_rejected(f"-l unix:sock --unix-mode {mode}", mode)

    def test_port_out_of_range(self):
        self.assert_rejected("-l 127.0.0.1 65536", "65536")
        self.assert_rejected("-l 127.0.0.1:4294967296", "4294967296")
        self.assert_rejected("-p 65536 127.0.0.1 PORT", "65536")

    def test_port_that_is_neither_number_nor_service(self):
        self.assert_rejected("-l 127.0.0.1 0x", "0x")
        self.assert_rejected("127.0.0.1:no-such-service", "no-such-service")

    def test_port_zero_as_a_destination(self):
        self.assert_rejected("127.0.0.1:0", "0")

    def test_host_without_a_port(self):
        self.assert_rejected("127.0.0.1", "127.0.0.1")
        self.assert_rejected("[::1]", "::1")

    def test_unclosed_bracket(self):
        self.assert_rejected("[::1:PORT", "[::1")

    def test_unknown_scheme(self):
        self.assert_rejected("sctp://127.0.0.1:PORT", "sctp")

    def test_empty_unix_path(self):
        self.assert_rejected("unix:", "unix:")

    def test_word_after_the_address(self):
        self.assert_rejected("127.0.0.1 PORT surplus", "surplus")

    def test_word_after_echo(self):
        self.assert_rejected("-l 127.0.0.1:0 echo surplus", "surplus")

    def test_misspelt_mode(self):
        self.assert_rejected("-l 127.0.0.1:0 realy 127.0.0.1:PORT", "realy")

    def test_listen_without_an_address(self):
        self.assert_rejected("-l", "-l")

    def test_relay_without_a_target(self):
        self.assert_rejected("-l 127.0.0.1:0 relay", "relay")

    def test_several_targets_of_two_words_each(self):
        self.assert_rejected("-l 127.0.0.1:0 relay 127.0.0.1 PORT 127.0.0.2 PORT")

    def test_listening_forms_without_l(self):
        self.assert_rejected(":PORT")
        self.assert_rejected("fd:3", "fd:3")

    def test_targets_of_both_kinds(self):
        self.assert_rejected("-l 127.0.0.1:0 relay udp://[::1]:9 [::1]:9")

    def test_option_that_has_no_effect_in_the_mode(self):
        self.assert_rejected("--unix-mode 600 -l 127.0.0.1:0 echo", "--unix-mode")
        self.assert_rejected("--await-input -l 127.0.0.1:0 echo", "--await-input")
        self.assert_rejected("--drain 1s 127.0.0.1 PORT", "--drain")

    def test_a_flag_of_nc_without_effect_is_tolerated(self):
        self.assert_echoes(self.connect(self.listen("-k", "-n", "-d", "echo").port))

    def test_common_slips_are_named(self):
        for command, *words in (("-l PORT realy 127.0.0.1:1", "realy"), ("-l echo PORT", "before"),
                                ("-l PORT 9001 echo", "one address"), ("-z PORT 80", "host"),
                                ("TCP-LISTEN:PORT,fork", "socat"), ("-help", "two dashes"),
                                ("--hold 5 127.0.0.1 PORT", "-z"),
                                ("-z --wait 0 127.0.0.1 PORT", "forever"),
                                ("-z -w 1 --hold 2 127.0.0.1 PORT", "--hold"),
                                ("-z --expect a --expect b 127.0.0.1 PORT", "once"),
                                ("-x socks5://127.0.0.1 127.0.0.1 PORT", "-X"),
                                ("-l PORT relay $HOST:80", "$HOST")):
            self.assert_rejected(command, *words)

    def test_secrets_are_not_quoted_back(self):
        for words in (["--wait", "postgres://ann:SECRET@localhost:1/db"],
                      ["jdbc:postgresql://localhost:1/db?password=SECRET"],
                      ["sqlserver://localhost:1;user=sa;Password=SECRET"],
                      ["ann:SECRET@tcp(localhost:1)/db"], ["host=localhost password=SECRET"],
                      ["--client-key", "-----BEGIN KEY-----\nSECRET\n"]):
            with self.subTest(words):
                process = self.aerelay("-z", *words)
                self.assert_fails(process, USAGE)
                self.assertNotIn("SECRET", process.err)

    def test_a_password_with_a_slash_is_not_taken_for_a_port(self):
        process = self.aerelay("-zn", f"nats://ann:12/x@{self.serve().target}/db")
        self.assert_status(process, 0)

    def test_a_pasted_command_line_in_a_config_file(self):
        self.file("rules", "aerelay -l 127.0.0.1:0 echo\n")
        self.assert_rejected("--config rules", "rules:1", "program's name")
