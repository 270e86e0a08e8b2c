"""--config and --dry-run."""

import codecs
import signal

from support import datagrams, net
from support.case import Case
from support.serving import Configured, first_line, named, rule, stats_report, wait_totals

MAX_RULES = 10_000
MAX_LINE = 4096
GOOD = "-l unix:good echo"
PRINT_WORDS = "-l unix:words exec -- printf [%s]"


class ConfigCase(Case):
    def dry_run(self, content):
        return self.aerelay("--dry-run", "--config", self.file("rules.conf", content))

    def printed(self, content):
        """What the PRINT_WORDS rule of a file with this content tells a client."""
        server = self.start("--config", self.file("rules.conf", content))
        server.wait_err("Listening on.*words")
        output = net.read_all(self.connect(self.tmp / "words")).decode(errors="replace")
        server.signal(signal.SIGKILL)
        server.wait()
        return output

    def assert_refused(self, content, line_number, *words):
        process = self.dry_run(content)
        self.assert_fails(process, 2, *words)
        self.assertRegex(process.err, rf"rules\.conf(:|, line ){line_number}\b")


class Rules(ConfigCase):
    def test_one_process_serves_every_kind_of_rule(self):
        port = self.free_port(3)
        Configured(self, [rule(port, "echo"),
                          rule(port + 1, "relay", self.serve(named("backend")).target),
                          rule(port + 2, "exec -- echo hello"),
                          rule(port, "-u relay", datagrams.Server(self, datagrams.echo).target),
                          "-lU sock echo"])
        self.assertEqual([first_line(port + 1), first_line(port + 2)], ["backend", "hello"])
        for client in self.connect(port), datagrams.client(self, port):
            self.assert_echoes(client)
        self.assert_echoes(self.connect(self.tmp / "sock"))

    def test_options_of_one_rule_do_not_reach_the_next(self):
        port, target = self.free_port(2), datagrams.Server(self).target
        Configured(self, [rule(port, "-u --deny 127.0.0.1 --max-conns 1 relay", target),
                          rule(port + 1, "echo")])
        for _ in range(2):
            self.assert_echoes(self.connect(port + 1))

    def test_every_rule_on_port_zero_gets_a_port_and_prints_it(self):
        process = Configured(self, [rule(0, "exec -- echo", name) for name in "ab"]).process
        ports = [int(process.wait_err(r"Listening on \S+ (\d+)", count)[1]) for count in (1, 2)]
        self.assertEqual([first_line(port) for port in ports], ["a", "b"])

    def test_a_thousand_rules_all_serve(self):
        names = [f"s{number}" for number in range(1000)]
        process = Configured(self, [f"-l unix:{name} echo" for name in names]).process
        for name in names:
            with net.connect(self.tmp / name) as client:
                self.assert_echoes(client)
        self.assertEqual(process.stop(), 0)
        self.assertEqual([path.name for path in self.tmp.iterdir()], ["rules.conf"])

    def test_port_in_use_starts_nothing_and_names_the_line(self):
        taken = self.serve()
        path = self.file("rules.conf", f"{GOOD}\n{rule(taken.port, 'echo')}\n")
        process = self.aerelay("--config", path)
        self.assert_fails(process, 1, "rules.conf:2", taken.port, "in use")
        self.assertNotIn("Listening", process.err)
        self.assertFalse((self.tmp / "good").exists())

    def test_file_may_be_a_pipe(self):
        self.start("--config", "/dev/stdin", stdin=GOOD.encode()).wait_err("Listening on")
        self.assert_echoes(self.connect(self.tmp / "good"))

    def test_stats_are_per_rule_and_in_total(self):
        port = self.free_port(2)
        process = Configured(self, [rule(port, "echo"), rule(port + 1, "echo")], "--json").process
        for number, size in (port, 10), (port + 1, 200), (port + 1, 3000):
            self.assert_echoes(self.connect(number), bytes(size))
        wait_totals(process, accepted=3, bytes_in=3210, bytes_out=3210)
        first, second, _ = stats_report(process)
        for line, number, counts in (first, port, (1, 10)), (second, port + 1, (2, 3200)):
            self.assertIn(str(number), line["rule"])
            self.assertEqual((line["active"], line["bytes_in"]), counts)

    def test_stats_tell_tcp_from_udp_on_one_port(self):
        port = self.free_port()
        process = Configured(self, [rule(port, "echo"), rule(port, "-u echo")], "--json").process
        self.assertEqual(len({line["rule"] for line in stats_report(process)[:-1]}), 2)


class Words(ConfigCase):
    def assert_words(self, text, expected):
        self.assertEqual(self.printed(f"{PRINT_WORDS} {text}\n"), expected)

    def test_quotes_join_words_and_may_be_empty(self):
        self.assert_words("""'a b' "c d" e' 'f"g" '' "" """, "[a b][c d][e fg][][]")

    def test_each_kind_of_quote_holds_the_other(self):
        self.assert_words(""" "it's" 'say "hi"' """, """[it's][say "hi"]""")

    def test_backslash_works_as_in_a_shell(self):
        self.assert_words(r"""a\ b \"c\' 'd\n\' "e\"f\\g\n" \#""",
                          r"""[a b]["c'][d\n\][e"f\g\n][#]""")

    def test_nothing_is_expanded(self):
        self.assert_words('$HOME "$HOME" ~ * `id` $(id) a;b',
                          "[$HOME][$HOME][~][*][`id`][$(id)][a;b]")

    def test_comment_starts_only_at_an_unquoted_word(self):
        self.assert_words("a#b '#c' ''#d # it's a comment", "[a#b][#c][#d]")

    def test_text_outside_ascii_is_kept(self):
        self.assert_words("grüße '日本 語' voilà", "[grüße][日本 語][voilà]")


class SavedForms(ConfigCase):
    """One file as editors and other systems save it. The words end a line, where damage shows."""

    TEXT = f"{GOOD}\n# A café's rules\n{PRINT_WORDS} 'a' b\n"

    def assert_reads_the_same(self, content):
        self.assertEqual(self.printed(content), "[a][b]")
        self.assertTrue((self.tmp / "good").is_socket())

    def test_crlf(self):
        self.assert_reads_the_same(self.TEXT.replace("\n", "\r\n"))

    def test_cr_alone_and_mixed_line_ends(self):
        self.assert_reads_the_same(self.TEXT.replace("\n", "\r"))
        self.assert_reads_the_same(self.TEXT.replace("\n", "\r\n", 1))

    def test_byte_order_mark_before_a_rule_or_a_comment(self):
        for first in "", "# title\n":
            self.assert_reads_the_same(codecs.BOM_UTF8 + (first + self.TEXT).encode())

    def test_tabs_and_runs_of_spaces(self):
        self.assert_reads_the_same(self.TEXT.replace(" ", "\t  "))

    def test_indentation_trailing_space_and_blank_lines(self):
        self.assert_reads_the_same("\n\n  " + self.TEXT.replace("\n", " \t\n \n\r\n\t"))

    def test_no_last_newline(self):
        self.assert_reads_the_same(self.TEXT.rstrip())

    def test_comment_in_a_legacy_encoding(self):
        self.assert_reads_the_same(self.TEXT.encode("cp1252"))

    def test_utf16_is_refused_by_name(self):
        for encoding in "utf-16-le", "utf-16-be":
            self.assert_fails(self.dry_run(("\ufeff" + self.TEXT).encode(encoding)), 2, "UTF-")

    def test_no_break_space_from_a_web_page_is_refused_by_name(self):
        self.assert_refused("-l unix:sock echo\u00a0--rate 1k\n", 1, "no-break space")

    def test_path_with_spaces_and_other_scripts(self):
        self.assert_status(self.start("--dry-run", "--config", self.file("мои 規則.CONF", GOOD)), 0)

    def test_line_numbers_count_comments_blank_lines_and_crlf(self):
        self.assert_refused(f"\ufeff# one\r\n\r\n{GOOD}\r\n \r\n--bogus\r\n", 5, "--bogus")


class Errors(ConfigCase):
    def assert_line_refused(self, line, *words):
        with self.subTest(line):
            self.assert_refused(f"{GOOD}\n{line}\n", 2, *words)

    def test_error_names_the_word(self):
        for word in "--bogus", "-Y", "surplus":
            self.assert_line_refused(f"-l unix:a echo {word}", word)
        self.assert_line_refused("-l unix:a --rate 10X echo", "10X")
        self.assert_line_refused("-l unix:a echo --rate", "--rate")
        self.assert_line_refused("-l 127.0.0.1:70000 echo", "70000")
        self.assert_line_refused("-l 127.0.0.1:0 realy 127.0.0.1:1", "realy")

    def test_unclosed_quote_does_not_swallow_the_next_line(self):
        for quote in "'\"":
            self.assert_refused(f"{PRINT_WORDS} {quote}a\nb{quote}\n", 1, "quote")

    def test_backslash_does_not_continue_a_line(self):
        self.assert_refused(f"{PRINT_WORDS} a \\\n{GOOD}\n", 1)

    def test_nul_byte_does_not_cut_a_rule_short(self):
        self.assert_line_refused("-l 127.0.0.1:0 echo\0 --deny 127.0.0.1")

    def test_only_echo_relay_and_exec_are_rules(self):
        for line in "127.0.0.1 1", "-l 127.0.0.1:0", "-z 127.0.0.1:1", "--help", "--version":
            self.assert_line_refused(line)

    def test_option_of_the_whole_process_is_refused_in_the_file(self):
        for option in ("--stats 1s", "--json", "--quiet", "-v", "--workers 2", "--busy-poll 1ms",
                       "--drain 1s", "--user nobody", "--max-time 1s", "--dry-run",
                       "--config rules.conf"):
            self.assert_line_refused(f"{option} -l unix:a echo", option.split()[0])

    def test_option_of_a_rule_is_refused_on_the_command_line(self):
        path = self.file("rules.conf", GOOD)
        for words in ["--deny", "127.0.0.1"], ["--max-conns", 1], ["--rate", "1k"]:
            self.assert_fails(self.start("--config", path, *words), 2, words[0])
        self.assert_fails(self.start("--config", path, "-l", "127.0.0.1:0", "echo"), 2)

    def test_two_rules_on_one_address(self):
        self.assert_line_refused(GOOD, "good")
        self.assert_refused("-l 127.0.0.1:8080 echo\n-l tcp://127.0.0.1:8080 echo\n", 2, 8080)

    def test_file_without_rules(self):
        for content in "", "# nothing yet\n\n":
            self.assert_fails(self.dry_run(content), 2, "rules.conf")

    def test_file_that_cannot_be_read(self):
        self.assert_fails(self.start("--config", "missing.conf"), 2, "missing.conf", "No such")
        self.assert_fails(self.start("--config", self.tmp), 2, self.tmp, "directory")

    def test_endless_file_is_refused(self):
        self.assert_fails(self.start("--config", "/dev/zero"), 2, "/dev/zero")

    def test_longest_line_whatever_its_ending(self):
        longest = f"{PRINT_WORDS} ".ljust(MAX_LINE, "x")
        for ending in "\n", "\r\n", "":
            self.assert_status(self.dry_run(longest + ending), 0)
            self.assert_refused(longest + "x" + ending, 1, MAX_LINE)

    def test_longest_line_may_be_all_short_words(self):
        count = (MAX_LINE - len(PRINT_WORDS)) // 2
        self.assertEqual(self.printed(PRINT_WORDS + " x" * count), "[x]" * count)

    def test_most_rules(self):
        most = "".join(f"# {n}\n-l unix:s{n} echo\n" for n in range(MAX_RULES))
        self.assert_status(self.dry_run(most), 0)
        self.assert_refused(most + GOOD, 2 * MAX_RULES + 1, MAX_RULES)


class DryRun(ConfigCase):
    def test_file_of_a_running_server_passes_and_the_server_is_untouched(self):
        server = Configured(self, [rule(self.free_port(), "echo"), GOOD], "--json")
        check = self.aerelay("--dry-run", "--config", server.path)
        self.assertEqual((check.status, check.out), (0, b""), str(check))
        self.assert_echoes(self.connect(self.tmp / "good"))
        wait_totals(server.process, accepted=1)

    def test_nothing_is_bound_dialled_or_run(self):
        target = self.serve()
        for words in (["-l", "unix:sock", "relay", target.target], ["-l", "fd:3", "echo"],
                      [target.target], ["-z", target.target, "--", "touch", "ran"]):
            self.assert_status(self.start("--dry-run", *words), 0)
        self.assertEqual(list(self.tmp.iterdir()), [])
        self.assertTrue(datagrams.is_silent(target.socket, 0))

    def test_bad_command_line_fails(self):
        self.assert_fails(self.start("--dry-run", "-l", "127.0.0.1:0", "relay"), 2, "relay")
