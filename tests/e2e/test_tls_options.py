"""TLS options and files that are wrong, and runs that have no TLS."""

import contextlib
import os

from support import net, tls
from support.build import has_tls, need
from support.case import Case
from support.certs import identity
from support.tls import TlsCase, trust
from support.waiting import wait_until


class Usage(TlsCase):
    def setUp(self):
        super().setUp()
        self.server = self.serve(net.read_all)
        self.url = f"tls://{self.server.target}"

    def assert_usage_error(self, args, *words):
        with self.subTest(args):
            run = self.aerelay(*args, stdin=b"secret")
            self.assert_status(run, 2)
            for word in words:
                self.assertIn(word, run.err)
            self.assertEqual(self.server.sessions, [])

    def test_client_option_needs_a_tls_address(self):
        for option in (trust(), ["--server-name", "server.test"], ["--insecure"], ["--alpn", "h2"],
                       ["--pin", identity("server").pin], tls.client_options(), ["--tls-bare-eof"]):
            self.assert_usage_error([*option, self.server.target], option[0])

    def test_server_option_needs_a_tls_address(self):
        for option in tls.server_options(), ["--client-ca", identity("ca").cert]:
            self.assert_usage_error([*option, "-l", "127.0.0.1:0", "echo"], option[0])

    def test_option_needs_tls_on_its_own_side_of_a_relay(self):
        self.assert_usage_error([*trust(), "-l", "tls://127.0.0.1:0", "relay", self.server.target],
                                "--ca")
        self.assert_usage_error([*tls.server_options(), "-l", "127.0.0.1:0", "relay", self.url],
                                "--cert")

    def test_tls_flag_in_a_relay_points_to_the_scheme(self):
        self.assert_usage_error(["--tls", "-l", "127.0.0.1:0", "relay", self.server.target],
                                "tls://")

    def test_tls_does_not_run_over_datagrams(self):
        self.assert_usage_error(["--tls", "-u", self.server.target])
        self.assert_usage_error(["tls://unixgram:socket"], "stream socket")

    def test_malformed_pin(self):
        digest = "ab" * 32
        for pin in ("", digest, "sha256:", f"sha256:{digest[1:]}", f"sha256:{digest}0",
                    f"sha256:{digest[1:]}g", f"md5:{digest}"):
            self.assert_usage_error(["--pin", pin, self.url], "--pin")

    def test_malformed_alpn(self):
        for protocols in "", "h2,", "h2,,h3", "x" * 256:
            self.assert_usage_error(["--alpn", protocols, self.url], "--alpn")

    def test_empty_server_name_does_not_switch_verification_off(self):
        self.assert_usage_error([*trust(), "--server-name", "", self.url], "--server-name")

    def test_insecure_does_not_silently_override_a_way_to_verify(self):
        for option in trust(), ["--pin", identity("server").pin]:
            self.assert_usage_error(["--insecure", *option, self.url], option[0])

    def test_key_needs_its_certificate(self):
        key = identity("server").key
        self.assert_usage_error(["--client-key", key, self.url], "--client-cert")
        self.assert_usage_error(["--key", key, "-l", "tls://127.0.0.1:0", "echo"], "--cert")

    def test_a_cipher_that_the_system_forbids_stays_forbidden(self):
        for suites, chosen in ("AES_256_GCM_SHA384",) * 2, (
                "AES_256_GCM_SHA384:TLS_AES_128_GCM_SHA256", "AES_128_GCM_SHA256"):
            env = tls.system_settings(self, f"Ciphersuites = TLS_{suites}")
            server = self.listen("--tls", "echo", env=env)
            client = self.aerelay("-zv", "--insecure", f"tls://127.0.0.1:{server.port}")
            self.assertIn(chosen, client.err)


class Files(TlsCase):
    """Each fault is reported before any socket is opened, with and without --dry-run."""

    def setUp(self):
        super().setUp()
        self.own = identity("server")
        self.listener = ["-l", "tls://127.0.0.1:0", "echo"]
        self.target = f"tls://127.0.0.1:{self.free_port()}"

    def assert_unusable(self, args, *words):
        for dry_run in [], ["--dry-run"]:
            with self.subTest([*dry_run, *args]):
                run = self.aerelay(*dry_run, *args)
                self.assert_fails(run, 5, *words)
                self.assertNotIn("Listening on", run.err)

    def assert_unusable_in_every_place(self, path, *words):
        for args in (["--ca", path, self.target], ["--client-cert", path, self.target],
                     ["--cert", path, *self.listener],
                     ["--cert", self.own.cert, "--key", path, *self.listener],
                     [*tls.server_options(), "--client-ca", path, *self.listener]):
            self.assert_unusable(args, path, *words)

    def test_good_files_pass_a_dry_run(self):
        self.assert_status(self.aerelay("--dry-run", *tls.server_options(), *self.listener), 0)
        self.assert_status(self.aerelay("--dry-run", *trust(), self.target), 0)

    def test_missing_file(self):
        self.assert_unusable_in_every_place("missing.pem", "No such file")

    def test_file_that_is_no_pem(self):
        self.assert_unusable_in_every_place(self.file("notes.txt", "no certificate here\n"))

    def test_key_of_another_certificate(self):
        other = identity("server2").key
        self.assert_unusable(["--cert", self.own.cert, "--key", other, *self.listener], "match")
        self.assert_unusable(["--client-cert", self.own.cert, "--client-key", other, self.target],
                             "match")

    def test_key_of_another_algorithm(self):
        other = self.issue("edwards", identity("ca"), key="ed25519").key
        self.assert_unusable(["--cert", self.own.cert, "--key", other, *self.listener], "match")

    def test_certificate_without_a_key(self):
        self.assert_unusable(["--cert", self.own.cert, *self.listener], "key")


class Initialisation(TlsCase):
    def test_openssl_starts_only_for_a_tls_address(self):
        """Its configuration is a FIFO here, so it stops whoever opens it until the test does."""
        def release():
            with contextlib.suppress(OSError):
                os.close(os.open(config, os.O_WRONLY | os.O_NONBLOCK))
                return True

        config = self.env["OPENSSL_CONF"] = self.tmp / "openssl.cnf"
        os.mkfifo(config)
        server = self.serve(net.sends(b"plain"))
        self.assertEqual(self.aerelay(server.target).out, b"plain")
        self.assert_status(self.aerelay("-z", server.target), 0)
        self.start("--insecure", "--tls", server.target)
        wait_until(release, "a TLS client to read the configuration")


class WithoutOpenSsl(Case):
    def test_tls_address_gets_a_clear_message(self):
        need(not has_tls(), "built with TLS")
        server = self.serve(net.read_all)
        url = f"tls://{server.target}"
        for args in ([url], ["--tls", server.target], ["--dry-run", url], ["-z", url],
                     ["-z", f"https://{server.target}/"], ["-l", "tls://127.0.0.1:0", "echo"],
                     ["-l", "127.0.0.1:0", "relay", url]):
            with self.subTest(args):
                run = self.aerelay(*args, stdin=b"secret")
                self.assert_status(run, 5)
                self.assertRegex(run.err, r"without (TLS|OpenSSL)|no TLS")
        self.assertEqual(server.sessions, [])
