"""Roots are looked up by subject, with the verdicts of OpenSSL's own search."""

import os
import signal
from pathlib import Path

from support import net, procfs, tls
from support.build import need_program
from support.certs import identity
from support.pki import DAY, Pki
from support.serving import is_served
from support.tls import TlsCase
from support.waiting import Background, wait_until

EXPIRED = {"starts": -9 * DAY, "lasts": -DAY}


class RootsCase(TlsCase):
    def setUp(self):
        super().setUp()
        self.pki = Pki(self)
        self.root = self.pki.authority("Test Root")
        self.leaf = self.pki.leaf(self.root)

    def system(self, bundle=(), directory=()):
        return {"SSL_CERT_FILE": self.pki.bundle(*bundle),
                "SSL_CERT_DIR": self.pki.hashed_directory(*directory)}

    def assert_verdict(self, trusted, env, leaf=None, ca=None):
        """Both aerelay and `openssl verify` must come to it."""
        leaf = leaf or self.leaf
        ours = self.start("-z", "--json", *(["--ca", ca] if ca else []),
                          self.serve_tls(name=leaf).url, env=env)
        only_ca = ["-CAfile", ca, "-no-CApath", "-no-CAstore", "-partial_chain"] if ca else []
        theirs = self.spawn(need_program("openssl"), "verify", "-purpose", "sslserver", *only_ca,
                            "-untrusted", leaf.cert, leaf.cert, env=env)
        self.assertEqual(theirs.wait() == 0, trusted, str(theirs))
        self.assert_status(ours, 0 if trusted else 1)

    def assert_verdict_everywhere(self, trusted, *roots, leaf=None):
        """With the roots in the system's bundle, in its directory, and in --ca."""
        self.assert_verdict(trusted, self.system(bundle=roots), leaf)
        self.assert_verdict(trusted, self.system(directory=roots), leaf)
        self.assert_verdict(trusted, self.system(), leaf, ca=self.pki.bundle(*roots))


class Verdicts(RootsCase):
    def test_root_among_others(self):
        others = identity("ca"), identity("other_ca")
        self.assert_verdict_everywhere(True, others[0], self.root, others[1])
        self.assert_verdict_everywhere(False, *others)

    def test_roots_of_one_subject_with_different_keys(self):
        twin = self.pki.authority(self.root.name)
        self.assert_verdict_everywhere(True, twin, self.root)
        self.assert_verdict_everywhere(True, self.root, twin)
        self.assert_verdict_everywhere(False, twin)

    def test_expired_root_and_its_renewal(self):
        old = self.pki.authority(self.root.name, key=self.root.key, **EXPIRED)
        self.assert_verdict_everywhere(True, old, self.root)
        self.assert_verdict_everywhere(True, self.root, old)
        self.assert_verdict_everywhere(False, old)

    def test_cross_signed_root(self):
        elder = self.pki.authority("Elder")
        expired_elder = self.pki.authority(elder.name, key=elder.key, **EXPIRED)
        cross = self.pki.authority(self.root.name, elder, key=self.root.key)
        leaf = self.pki.leaf(self.root, cross)
        self.assert_verdict_everywhere(True, elder, leaf=leaf)
        self.assert_verdict_everywhere(True, expired_elder, self.root, leaf=leaf)
        self.assert_verdict_everywhere(False, expired_elder, leaf=leaf)

    def test_intermediate_is_an_anchor_only_in_ca(self):
        intermediate = self.pki.authority("Intermediate", self.root)
        leaf = self.pki.leaf(intermediate)
        self.assert_verdict(False, self.system([intermediate]), leaf)
        self.assert_verdict(True, self.system([intermediate], [self.root]), leaf)
        self.assert_verdict(True, self.system(), leaf, ca=intermediate.cert)
        self.assert_verdict(True, self.system(), leaf, ca=leaf.cert)

    def test_trust_settings(self):
        for trusted, *settings in [(True, "-addtrust", "serverAuth"),
                                   (False, "-addtrust", "emailProtection"),
                                   (False, "-addreject", "serverAuth")]:
            self.assert_verdict_everywhere(trusted, self.pki.with_trust(self.root, *settings))

    def test_bundle_has_the_last_word_on_its_subjects(self):
        rejected = self.pki.with_trust(self.root, "-addreject", "serverAuth")
        self.assert_verdict(False, self.system([rejected], [self.root]))
        self.assert_verdict(False, self.system([self.pki.authority(self.root.name)], [self.root]))
        self.assert_verdict(True, self.system([identity("ca")], [self.root]))

    def test_names_match_whatever_their_case_spaces_and_string_type(self):
        for signs_as, name, strings in [("Test Root", " tEST   rOOT", "nombstr"),
                                        ("Łódź Root", "Łódź root", "MASK:0x800")]:
            leaf = self.pki.leaf(self.pki.authority(signs_as, key=self.root.key))
            root = self.pki.authority(name, key=self.root.key, strings=strings)
            self.assert_verdict_everywhere(True, root, leaf=leaf)

    def test_forms_of_a_bundle(self):
        pem = self.root.cert.read_bytes()
        for text in (pem.replace(b"\n", b"\r\n"), pem.rstrip(), b"\xef\xbb\xbf" + pem,
                     b"# A comment\n\n" + self.leaf.key.read_bytes() + pem + b"the end",
                     pem.replace(b" CERTIFICATE", b" X509 CERTIFICATE")):
            self.assert_verdict(True, self.system([text]))

    def test_damaged_bundle_counts_for_nothing(self):
        lines = identity("ca").cert.read_bytes().splitlines(keepends=True)
        for damaged in lines[:-1], lines[:3] + lines[4:], [lines[0], b"?!\n", *lines[1:]]:
            bundle = [self.root, b"".join(damaged)]
            self.assert_verdict(False, self.system(bundle))
            self.assert_verdict(True, self.system(bundle, [self.root]))
            ca = self.pki.bundle(*bundle)
            self.assert_fails(self.aerelay("--ca", ca, self.serve_tls().url), 5, ca)

    def test_several_directories_and_missing_paths(self):
        directories = ["missing", "", self.pki.hashed_directory(identity("ca")),
                       self.pki.hashed_directory(self.root)]
        env = {"SSL_CERT_FILE": "missing", "SSL_CERT_DIR": ":".join(map(str, directories))}
        self.assert_verdict(True, env)
        self.assert_verdict(False, {"SSL_CERT_FILE": "", "SSL_CERT_DIR": ""})


class Serving(RootsCase):
    def test_workers_that_look_up_one_subject_at_once_all_see_all_of_it(self):
        twins = [self.pki.authority(self.root.name) for _ in range(3)]
        backend = self.serve_tls(name=self.leaf)
        for env in self.system(bundle=[*twins, self.root]), self.system([], [*twins, self.root]):
            relay = self.listen("--workers", 4, "relay", backend.url, env=env)
            for visit in [Background(net.exchange, self.connect(relay.port), b"ping")
                          for _ in range(12)]:
                self.assertEqual(visit.result(), b"ping")

    def test_bundle_is_read_at_the_start_and_on_reload(self):
        env = self.system([self.root])
        relay = self.listen("relay", self.serve_tls(name=self.leaf).url, env=env)
        env["SSL_CERT_FILE"].write_text("")
        self.assert_echoes(self.connect(relay.port))
        relay.signal(signal.SIGHUP)
        relay.wait_err("(?i)reloaded")
        self.assertFalse(is_served(relay.port))
        relay.wait_err("unknown issuer")

    def test_client_certificate_gets_its_issuer_from_ca(self):
        intermediate = self.pki.authority("Intermediate", identity("ca"))
        own = self.pki.leaf(intermediate)
        client = self.aerelay("--ca", self.pki.bundle(identity("ca"), intermediate),
                              "--client-cert", own.cert, "--client-key", own.key,
                              self.serve_tls(net.sends(b"hello"), client_ca="ca").url)
        self.assertEqual(client.out, b"hello", str(client))


class Descriptors(RootsCase):
    def assert_not_inheritable(self, fifo, *args, **options):
        """A FIFO in the file's place keeps aerelay at reading it."""
        os.mkfifo(fifo)
        with open(fifo, "r+b", buffering=0):
            process = self.start(*args, **options)
            [fd] = wait_until(lambda: [fd for fd, path in procfs.descriptors(process).items()
                                       if path == str(fifo)], f"{fifo} to be opened")
            fields = Path(f"/proc/{process.pid}/fdinfo/{fd}").read_text().split()
            self.assertTrue(int(fields[fields.index("flags:") + 1], 8) & os.O_CLOEXEC, args)
        fifo.unlink()

    def test_files_of_options(self):
        fifo = self.tmp / "fifo"
        for options in (["--cert", fifo], ["--cert", self.leaf.cert, "--key", fifo],
                        ["--client-ca", fifo]):
            self.assert_not_inheritable(fifo, *options, "-l", f"tls://{net.LOOPBACK}:0", "echo")
        for options in ["--ca", fifo], [*tls.trust(), "--client-cert", fifo]:
            self.assert_not_inheritable(fifo, *options, self.serve_tls().url)

    def test_system_roots(self):
        url = self.serve_tls(name=self.leaf).url
        env = self.system(directory=[self.root])
        for path in *env["SSL_CERT_DIR"].iterdir(), env["SSL_CERT_FILE"]:
            path.unlink()
            self.assert_not_inheritable(path, url, env=env)
