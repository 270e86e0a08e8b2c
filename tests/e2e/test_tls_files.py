"""Certificates as people have them: several, in any form, from pipes, and renewed on disk."""

import os
import shutil
import signal
import ssl

from support import net, procfs, tls
from support.build import need_program, run_tool
from support.certs import Identity, identity
from support.serving import Configured, rule
from support.terminal import Terminal
from support.tls import TlsCase, trust
from support.waiting import wait_until

PASSPHRASE = "correct horse"
WITH_PASSPHRASE = {"AERELAY_KEY_PASSWORD": PASSPHRASE}
NO_TERMINAL = {"start_new_session": True}
LISTENER = ["-l", f"tls://{net.LOOPBACK}:0", "echo"]


def options_of(*identities):
    return [word for own in identities for word in ("--cert", own.cert, "--key", own.key)]


def both_of(own):
    return own.cert.read_bytes() + own.key.read_bytes()


class FilesCase(TlsCase):
    def openssl(self, name, *args):
        """The path of what the command writes."""
        run_tool(need_program("openssl"), *args, "-out", self.tmp / name)
        return self.tmp / name

    def served(self, port, name="localhost", context=None):
        """The common name in the certificate that a client gets, which must lead to the CA."""
        context = context or tls.client_context()
        context.check_hostname = False
        client = tls.Connection(self.connect(port), context, server_hostname=name)
        self.assert_echoes(client)
        client.shutdown()
        client.close()
        return client.peer_name()

    def assert_serves(self, name, *credentials, **options):
        with self.subTest(credentials):
            server = self.listen_tls("echo", credentials=credentials, **options)
            self.assertEqual(self.served(server.port), name)

    def hashed_directory(self, *names):
        directory = self.tmp / "hashed"
        directory.mkdir(exist_ok=True)
        for name in names:
            shutil.copy(identity(name).cert, directory)
        run_tool(need_program("openssl"), "rehash", directory)
        return directory

    def admitted(self, port):
        def admits(name):
            try:
                client = self.connect_tls(port, name=name)
                client.sendall(b"x")
                return client.recv(1) == b"x"
            except (ssl.SSLError, ConnectionError):
                return False

        return [name for name in ("client", "other_client") if admits(name)]


class Choice(FilesCase):
    def named(self, name, *hosts, key="ec"):
        names = ["subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)] if hosts else []
        return self.issue(name, identity("ca"), *names, key=key)

    def test_by_name(self):
        server = self.listen_tls("echo", credentials=options_of(
            self.named("first", "first.test"), self.named("wild", "*.example.test"),
            self.named("exact", "other.test", "git.example.test"), self.named("bare.test"),
            self.named("late", "other.test")))
        expected = {"first.test": "first", "www.example.test": "wild", "GIT.example.test": "exact",
                    "other.test": "exact", "bare.test": "bare.test", "example.test": "first",
                    "a.b.example.test": "first", "late": "first", None: "first"}
        for version in tls.VERSIONS:
            context = tls.client_context(version=version)
            self.assertEqual({name: self.served(server.port, name, context) for name in expected},
                             expected)

    def test_by_key_type(self):
        server = self.listen_tls("echo", credentials=options_of(
            self.named("rsa", "a.test", key="rsa:2048"), self.named("other", "b.test"),
            self.named("ec", "a.test")))
        for name in "a.test", None:
            for ciphers, expected in ("aRSA", "rsa"), ("aECDSA", "ec"):
                context = tls.client_context(version="1.2")
                context.set_ciphers(ciphers)
                self.assertEqual(self.served(server.port, name, context), expected)
        self.assertEqual(self.served(server.port, "b.test"), "other")

    def test_keys_find_their_certificates(self):
        a, b = identity("server"), identity("wrong_name")
        both = self.file("both.pem", both_of(a))
        for words in (["--key", a.key, "--cert", a.cert, "--key", b.key, "--cert", b.cert],
                      ["--cert", a.cert, "--cert", b.cert, "--key", a.key, "--key", b.key],
                      ["--cert", both, "--cert", b.cert, "--key", b.key],
                      ["--cert", b.cert, "--key", a.key, "--key", b.key, "--cert", both,
                       "--cert", both, "--cert", both]):
            with self.subTest(words):
                port = self.listen_tls("echo", credentials=words).port
                self.assertEqual([self.served(port), self.served(port, "wrong.test")],
                                 ["server", "wrong_name"])

    def test_every_one_is_checked_at_the_start(self):
        run = self.aerelay("--cert", "missing.pem", *tls.server_options(), *LISTENER)
        self.assert_fails(run, 5, "missing.pem")


class Forms(FilesCase):
    def setUp(self):
        super().setUp()
        self.own = identity("server")

    def der(self, name):
        return self.openssl(f"{name}.der", "x509", "-in", identity(name).cert, "-outform", "DER")

    def encrypted(self, name, *command, key=None):
        return self.openssl(name, *command, "-in", key or self.own.key,
                            "-passout", f"pass:{PASSPHRASE}")

    def pkcs12(self, own, passphrase, *options):
        return self.openssl("own.p12", "pkcs12", "-export", "-in", own.cert, "-inkey", own.key,
                            "-passout", f"pass:{passphrase}", *options)

    def test_der(self):
        cert = self.der("server")
        key = self.openssl("key.der", "pkey", "-in", self.own.key, "-outform", "DER")
        self.assert_serves("server", "--cert", cert, "--key", key)
        self.assert_serves("server", "--cert", cert, "--key", self.own.key)
        self.assert_serves("server", "--cert",
                           self.file("both", key.read_bytes() + cert.read_bytes()))
        self.assert_status(self.aerelay("-z", "--ca", self.der("ca"), self.serve_tls().url), 0)

    def test_pkcs12_brings_its_chain(self):
        middle = self.issue("middle", identity("ca"), "basicConstraints=critical,CA:TRUE")
        leaf = self.issue("leaf", middle)
        for passphrase in "", PASSPHRASE:
            self.assert_serves("leaf", "--cert",
                               self.pkcs12(leaf, passphrase, "-certfile", middle.cert),
                               env=WITH_PASSPHRASE)

    def test_pkcs12_of_a_client(self):
        server = self.serve_tls(net.sends(b"hello"), client_ca="ca")
        archive = self.pkcs12(identity("client"), PASSPHRASE)
        client = self.aerelay(*trust(), "--client-cert", archive, server.url, env=WITH_PASSPHRASE)
        self.assertEqual(client.out, b"hello", str(client))

    def test_pkcs12_with_a_retired_cipher_says_so(self):
        run = self.aerelay("--cert", self.pkcs12(self.own, PASSPHRASE, "-legacy"), *LISTENER,
                           env={**WITH_PASSPHRASE, "OPENSSL_CONF": os.devnull})
        self.assert_fails(run, 5, "own.p12", "-legacy")

    def test_encrypted_keys(self):
        for key in (self.encrypted("pkcs8.pem", "pkcs8", "-topk8"),
                    self.encrypted("pkcs8.der", "pkcs8", "-topk8", "-outform", "DER"),
                    self.encrypted("aes.pem", "ec", "-aes256"),
                    self.encrypted("des.pem", "ec", "-des3")):
            self.assert_serves("server", "--cert", self.own.cert, "--key", key, env=WITH_PASSPHRASE)

    def test_missing_or_wrong_passphrase(self):
        key = self.encrypted("key.pem", "pkcs8", "-topk8")
        for words in (["--cert", self.own.cert, "--key", key],
                      ["--cert", self.pkcs12(self.own, PASSPHRASE)]):
            self.assert_fails(self.aerelay(*words, *LISTENER, **NO_TERMINAL), 5, words[-1],
                              "AERELAY_KEY_PASSWORD")
            self.assert_fails(self.aerelay(*words, *LISTENER, env={"AERELAY_KEY_PASSWORD": "no"}),
                              5, words[-1], "wrong passphrase")

    def test_terminal_is_asked_once_and_shows_nothing(self):
        other = identity("wrong_name")
        terminal = Terminal(self, echo=True)
        server = self.start(*options_of(*(
            own._replace(key=self.encrypted(own.key.name, "pkcs8", "-topk8", key=own.key))
            for own in (self.own, other))), *LISTENER, **terminal.controlling())
        terminal.wait_shown(b"Passphrase for")
        terminal.type(f"{PASSPHRASE}\n".encode())
        self.assertEqual(self.served(server.port, "wrong.test"), "wrong_name")
        server.signal(signal.SIGHUP)
        server.wait_err("reloaded 1 rule")
        self.assertEqual(terminal.shown().count(b"Passphrase"), 1)
        self.assertNotIn(PASSPHRASE.encode(), terminal.shown())

    def test_commands_do_not_inherit_the_passphrase(self):
        env = {**WITH_PASSPHRASE, "BYSTANDER": "here"}
        server = self.listen("exec", "--", "env", env=env)
        after_check = self.aerelay("-z", self.serve(net.read_all).target, "--", "env", env=env)
        for shown in net.read_all(self.connect(server.port)), after_check.out:
            self.assertIn(b"BYSTANDER=here", shown)
            self.assertNotIn(b"AERELAY_KEY_PASSWORD", shown)

    def test_chain_that_is_cut_short_is_refused(self):
        for name, chain in (("cut.pem", self.own.cert.read_bytes() * 2),
                            ("cut.der", self.der("server").read_bytes() * 2)):
            run = self.aerelay("--cert", self.file(name, chain[:-100]), "--key", self.own.key,
                               *LISTENER)
            self.assert_fails(run, 5, name, "damaged")

    def test_hashed_directory(self):
        directory = self.hashed_directory("ca")
        shutil.copy(identity("other_ca").cert, directory)
        (directory / "01234567.0").symlink_to("deleted.pem")
        self.assert_status(self.aerelay("-z", "--ca", directory, self.serve_tls().url), 0)
        self.assert_status(
            self.aerelay("-z", "--ca", directory, self.serve_tls(name="other_server").url), 1)
        self.assertEqual(self.admitted(self.listen_tls("--client-ca", directory, "echo").port),
                         ["client"])

    def test_directory_without_hashed_names_is_refused(self):
        self.assert_fails(self.aerelay("--client-ca", self.own.cert.parent, *LISTENER), 5, "rehash")


class Pipes(FilesCase):
    def test_one_pipe_with_chain_and_key_outlasts_a_reload(self):
        for words in ["--cert", "/dev/stdin"], ["--cert", "/dev/stdin", "--key", "/dev/fd/0"]:
            server = self.listen_tls("echo", credentials=words, stdin=both_of(identity("server")))
            server.signal(signal.SIGHUP)
            server.wait_err("reloaded 1 rule")
            self.assertEqual(self.served(server.port), "server")

    def test_named_pipe_serves_several_rules_and_may_be_deleted(self):
        os.mkfifo(self.tmp / "key")
        self.spawn("cp", identity("server").key, "key")
        ports = [self.free_port(), self.free_port()]
        rules = [f"-l tls://{net.LOOPBACK}:{port} --cert {cert} --key key echo"
                 for port, cert in zip(ports, [identity("server").cert,
                                               shutil.copy(identity("server").cert, self.tmp)])]
        server = Configured(self, rules)
        server.reload(rules)
        (self.tmp / "key").unlink()
        server.reload(rules)
        self.assertEqual([self.served(port) for port in ports], ["server"] * 2)


class Renewal(FilesCase):
    LIVE = Identity("live.pem", "live.key", None)

    def install(self, name, *parts):
        for part in parts or ("cert", "key"):
            self.file(getattr(self.LIVE, part), getattr(identity(name), part).read_bytes())

    def link(self, name, target):
        (self.tmp / "link").symlink_to(target)
        (self.tmp / "link").replace(self.tmp / name)

    def test_old_pair_serves_until_the_new_one_matches(self):
        self.install("server")
        server = self.listen_tls("--workers", 3, "echo", credentials=options_of(self.LIVE))
        context = tls.client_context()
        earlier = self.connect_tls(server.port, context)
        self.assert_echoes(earlier)

        def sees(name, line):
            self.assertIn(self.served(server.port), {"server", name})
            return line in server.err

        self.install("server2", "cert")
        wait_until(lambda: sees("server", "don't match"), "a complaint")
        self.install("server2", "key")
        wait_until(lambda: sees("server2", "now using the new live.pem"), "the new pair")
        later = self.connect_tls(server.port, context, session=earlier.state.session)
        self.assertEqual(later.peer_name(), "server2")
        self.assert_echoes(earlier)
        self.assertEqual(server.err.count("don't match"), 1)

    def test_swapped_directory_link_reaches_every_rule_after_a_reload(self):
        """As Kubernetes mounts a secret. The files of both versions are old."""
        for name in "server", "server2":
            (self.tmp / name).mkdir()
            self.file(f"{name}/tls.pem", both_of(identity(name)))
        self.link("..data", "server")
        self.link("tls.pem", "..data/tls.pem")
        ports = [self.free_port() for _ in range(3)]
        server = Configured(self, [rule(self.free_port(), "echo")])
        server.reload([f"-l tls://{net.LOOPBACK}:{port} --cert tls.pem echo" for port in ports])
        self.link("..data", "server2")
        server.process.wait_err("now using")
        self.assertEqual([self.served(port) for port in ports], ["server2"] * len(ports))
        self.assertEqual(server.process.err.count("now using"), 1)

    def test_deleted_file_or_a_pipe_in_its_place_stops_nothing(self):
        self.install("server")
        server = self.listen_tls("echo", credentials=options_of(self.LIVE))
        descriptors = len(procfs.descriptors(server))
        os.mkfifo(self.tmp / "fifo")
        (self.tmp / "fifo").replace(self.tmp / self.LIVE.key)
        server.wait_err("not a regular file")
        (self.tmp / self.LIVE.cert).unlink()
        server.wait_err("No such file")
        self.assertLessEqual(len(procfs.descriptors(server)), descriptors)
        self.assertEqual(self.served(server.port), "server")

    def test_new_client_ca_voids_the_tickets_of_the_old(self):
        directory = self.hashed_directory("ca")
        server = self.listen_tls("--client-ca", directory, "echo")
        context = tls.client_context("client")
        earlier = self.connect_tls(server.port, context)
        self.assert_echoes(earlier)
        (directory / "ca.pem").unlink()
        self.hashed_directory("other_ca")
        wait_until(lambda: self.admitted(server.port) == ["other_client"], "the new CA")
        later = self.connect_tls(server.port, context, session=earlier.state.session)
        self.assertFalse(later.state.session_reused)

    def test_relay_shows_its_new_certificate_and_trusts_its_new_ca(self):
        def tell_name(client):
            client.sendall(client.peer_name().encode())

        self.install("client")
        self.file("ca.pem", identity("ca").cert.read_bytes())
        targets = [self.serve_tls(tell_name, name=name, client_ca="ca")
                   for name in ("server", "other_server")]
        ports = [self.free_port(), self.free_port()]
        Configured(self, [rule(port, "--ca ca.pem --client-cert live.pem --client-key live.key",
                               "relay", target.url) for port, target in zip(ports, targets)])

        def name_shown(port):
            try:
                return net.read_to_end(self.connect(port))[0]
            except ConnectionResetError:  # the refusal came before connect had returned
                return b""

        def names_shown():
            return [name_shown(port) for port in ports]

        self.assertEqual(names_shown(), [b"client", b""])
        self.install("server2")
        wait_until(lambda: names_shown() == [b"server2", b""], "the new certificate")
        self.file("ca.pem", identity("other_ca").cert.read_bytes())
        wait_until(lambda: names_shown() == [b"", b"server2"], "the new CA")
