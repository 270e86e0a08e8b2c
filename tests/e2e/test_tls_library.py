"""OpenSSL is loaded on first use, and all else works without it."""

import json
import re
import shutil
import signal
import struct
from pathlib import Path

from support import isolation, net
from support.build import AERELAY, is_sanitized, need, need_linux, need_root
from support.certs import identity
from support.serving import Configured, rule
from support.tls import TlsCase, server_options

OPENSSL = re.compile(r"lib(ssl|crypto)\.so")


def libraries(process):
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    return {Path(path) for path in re.findall(r"(?m) (/\S+\.so[.\d]*)$", maps)}


def openssl_of(process):
    return {path for path in libraries(process) if OPENSSL.match(path.name)}


def tls_rule(port, *credentials):
    return " ".join(map(str, [*credentials, "-l", f"tls://{net.LOOPBACK}:{port}", "echo"]))


class LibraryCase(TlsCase):
    def setUp(self):
        super().setUp()
        need_linux()
        server = self.listen_tls("echo")
        self.openssl, self.libraries_with_tls = openssl_of(server), libraries(server)
        need(self.openssl, "OpenSSL is linked statically")


class FirstUse(LibraryCase):
    def test_a_reload_loads_it_for_the_first_tls_rule(self):
        port = self.free_port(2)
        server = Configured(self, [rule(port, "echo")], "--workers", 2)
        self.assert_echoes(self.connect(port))
        self.assertEqual(openssl_of(server.process), set())
        server.reload([tls_rule(port + 1, *server_options())])
        self.assert_echoes(self.connect_tls(port + 1))

    def test_it_loads_after_privileges_are_gone(self):
        need_root()
        self.tmp.chmod(0o755)
        port = self.free_port(2)
        own = identity("server")
        pem = self.file("own.pem", own.cert.read_text() + own.key.read_text())
        server = Configured(self, [rule(port, "echo")], "--user", "nobody")
        server.offer([tls_rule(port + 1, "--cert", pem)])
        server.process.wait_err(rf"Listening on \S+ {port + 1}\b")
        self.assert_echoes(self.connect_tls(port + 1))

    def test_a_note_names_both_libraries_for_packagers(self):
        binary = Path(AERELAY).read_bytes()
        at = binary.index(struct.pack("=I4s", 0x407c0c0a, b"FDO"))
        owner_size, size = struct.unpack_from("=II", binary, at - 8)
        self.assertEqual((at % 4, owner_size, binary[at + 8 + size - 1]), (0, 4, 0))
        entries = json.loads(binary[at + 8:at + 8 + size - 1])
        self.assertEqual({name for entry in entries for name in entry["soname"]},
                         {path.name for path in self.openssl})


class SlimImage(LibraryCase):
    """A root directory with aerelay and what it loads before main."""

    def setUp(self):
        super().setUp()
        need(not is_sanitized(), "a sanitizer needs /proc")
        self.root = self.tmp / "root"
        self.essential = libraries(self.listen("echo"))
        self.install(self.essential)
        loader = re.search(rb"/[\w/]+/ld[\w.-]+", Path(AERELAY).read_bytes())[0].decode()
        for path in (loader, AERELAY, shutil.which("true")):
            self.install([Path(path)], Path(path).parent.relative_to("/"))

    def install(self, paths, directory="lib"):
        (self.root / directory).mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copy(path, self.root / directory)

    def start(self, *args, **options):
        if not (self.tmp / "root").exists():
            return super().start(*args, **options)
        return isolation.start_unshared(self, [f"--root={self.root}"], *args, **options)

    def test_all_but_tls_works(self):
        self.assert_status(self.aerelay("-z", self.serve(net.echo).target), 0)
        self.assert_echoes(self.connect(self.listen("echo").port))
        version = self.aerelay("--version")
        self.assert_status(version, 0)
        self.assertIn(b"\nTLS: none (OpenSSL can't be loaded)\n", version.out)

    def test_tls_names_the_missing_library(self):
        address = f"tls://{net.LOOPBACK}:{self.free_port()}"
        (self.root / "key").write_text("ab" * 32)
        for words in ([address], ["-z", address], ["-l", address, "echo"],
                      ["--psk", "/key", address], ["-l", "0", "relay", address]):
            with self.subTest(words):
                self.assert_fails(self.aerelay(*words), 5, "libssl.so", "libcrypto.so")

    def test_a_reload_fails_without_it_and_works_once_it_is_installed(self):
        port = self.free_port(2)
        config = self.root / "rules"
        config.write_text(rule(port, "echo"))
        server = self.start("--config", "/rules")
        server.wait_err("Listening on")
        config.write_text(tls_rule(port + 1))
        server.signal(signal.SIGHUP)
        server.wait_err("TLS needs OpenSSL")
        self.assert_echoes(self.connect(port))
        self.install(self.libraries_with_tls - self.essential)
        server.signal(signal.SIGHUP)
        pin = server.wait_err(r"sha256:\w{64}")[0]
        self.assert_status(self.aerelay("-z", "--pin", pin, f"tls://{net.LOOPBACK}:{port + 1}"), 0)
