"""The far side of a TLS connection, with control over how it ends."""

import contextlib
import os
import socket
import ssl
import threading

from . import net
from .build import need_program, need_tls, run_tool
from .case import Case
from .certs import Identity, identity

VERSIONS = {"1.2": ssl.TLSVersion.TLSv1_2, "1.3": ssl.TLSVersion.TLSv1_3}


def _context(protocol, own, trusted, version, alpn):
    context = ssl.SSLContext(protocol)
    if own:
        context.load_cert_chain(own.cert, own.key)
    if trusted:
        context.load_verify_locations(identity(trusted).cert)
    else:
        context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED if trusted else ssl.CERT_NONE
    if version:
        context.minimum_version = context.maximum_version = VERSIONS[version]
    if alpn:
        context.set_alpn_protocols(alpn)
    return context


def client_context(name=None, ca="ca", version=None, alpn=()):
    """Shows the named certificate, if any. With ca=None it accepts any server."""
    return _context(ssl.PROTOCOL_TLS_CLIENT, name and identity(name), ca, version, alpn)


def server_context(name="server", client_ca=None, version=None, alpn=()):
    """`name` may also be an Identity. With client_ca it requires client certificates."""
    own = identity(name) if isinstance(name, str) else name
    return _context(ssl.PROTOCOL_TLS_SERVER, own, client_ca, version, alpn)


def trust(name="ca"):
    return ["--ca", identity(name).cert]


def server_options(name="server"):
    return ["--cert", identity(name).cert, "--key", identity(name).key]


def client_options(name="client"):
    return ["--client-cert", identity(name).cert, "--client-key", identity(name).key]


def system_settings(case, *lines):
    """The environment in which OpenSSL takes these lines as the system's defaults."""
    head = ["openssl_conf = start", "[start]", "ssl_conf = ssl", "[ssl]", "system_default = all",
            "[all]"]
    return {"OPENSSL_CONF": case.file("system.cnf", "\n".join([*head, *lines, ""]))}


class Connection:
    """TLS over the socket .raw. It works with the helpers of net, also from one reading and one
    writing thread at once, which ssl.SSLSocket does not. .state is the ssl.SSLObject.

    close() sends no close_notify; shutdown() sends nothing else. After the end of the input,
    .notified tells whether the peer sent one.
    """

    def __init__(self, raw, context, **options):
        self.raw = raw
        self.notified = False
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._plain = bytearray()
        self._lock = threading.Lock()
        self.state = context.wrap_bio(self._incoming, self._outgoing, **options)
        while not self._advance_handshake():
            if not self._receive():
                raise ConnectionAbortedError("EOF in the handshake")

    def _advance_handshake(self):
        try:
            self.state.do_handshake()
        except ssl.SSLWantReadError:
            return False
        finally:
            if self._outgoing.pending:
                self.raw.sendall(self._outgoing.read())
        return True

    def _receive(self):
        wire = self.raw.recv(1 << 18)
        with self._lock:
            self._incoming.write(wire)
        return bool(wire)

    def _decrypt(self):
        try:
            while chunk := self.state.read(1 << 14):
                self._plain += chunk
        except ssl.SSLWantReadError:
            return
        except ssl.SSLZeroReturnError:
            pass
        self.notified = True

    def recv(self, size):
        while True:
            with self._lock:
                self._decrypt()
                data = bytes(self._plain[:size])
                del self._plain[:size]
            if data or self.notified or not self._receive():
                return data

    def encrypt(self, data):
        """The records that carry these bytes, for the test to send on .raw as it likes."""
        with self._lock:
            self.state.write(data)
            return self._outgoing.read()

    def sendall(self, data):
        self.raw.sendall(self.encrypt(data))

    def shutdown(self, _how=socket.SHUT_WR):
        with self._lock, contextlib.suppress(ssl.SSLWantReadError):
            self._decrypt()  # OpenSSL takes data that it meets while shutting down as an error.
            self.state.unwrap()
        self.raw.sendall(self._outgoing.read())

    def close(self):
        self.raw.close()

    def read_to_end(self):
        """Everything that comes, and how it ended: "close_notify", "eof" or "reset"."""
        data, ending = net.read_to_end(self)
        return data, "close_notify" if self.notified else ending

    def peer_name(self):
        """The common name in the peer's verified certificate."""
        return dict(part[0] for part in self.state.getpeercert()["subject"])["commonName"]


def serving(handler, context):
    """Turn a handler of net.Server into one that speaks TLS and ends with close_notify."""
    def session(sock):
        connection = Connection(sock, context, server_side=True)
        result = handler(connection)
        with contextlib.suppress(OSError):
            connection.shutdown()
            net.read_all(sock)  # Closing with input unread would be a reset.
        return result

    return session


class TlsCase(Case):
    """Skipped in a build without TLS. Keyword options are those of the contexts above."""

    def setUp(self):
        need_tls()
        super().setUp()

    def serve_tls(self, handler=net.echo, address=0, context=None, **options):
        """A net.Server with a .url besides."""
        server = self.serve(serving(handler, context or server_context(**options)), address)
        server.url = f"tls://{server.target}"
        return server

    def accept_tls(self, server, **options):
        """The next client of a net.Server without a handler."""
        return Connection(server.accept(), server_context(**options), server_side=True)

    def connect_tls(self, address, context=None, session=None, **options):
        return Connection(self.connect(address), context or client_context(**options),
                          server_hostname="localhost", session=session)

    def listen_tls(self, *args, credentials=None, **options):
        """Like listen, on a tls:// address. `credentials` replaces --cert and --key."""
        credentials = server_options() if credentials is None else credentials
        process = self.start(*credentials, "-l", f"tls://{net.LOOPBACK}:0", *args, **options)
        self.assertGreater(process.port, 0)
        return process

    def issue(self, name, issuer, *extensions, key="ec"):
        """A new certificate from the Identity `issuer`, for what support.certs lacks."""
        made = Identity(self.tmp / f"{name}.pem", self.tmp / f"{name}.key", None)
        curve = ["-pkeyopt", "ec_paramgen_curve:P-256"] if key == "ec" else []
        run_tool(need_program("openssl"), "req", "-config", os.devnull, "-x509", "-newkey", key,
                 *curve, "-nodes", "-subj", f"/CN={name}", "-CA", issuer.cert, "-CAkey", issuer.key,
                 "-keyout", made.key, "-out", made.cert,
                 *(word for extension in extensions for word in ("-addext", extension)))
        return made
