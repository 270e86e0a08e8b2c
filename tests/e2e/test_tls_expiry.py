"""The earliest expiry in a chain ends resumption, and is what --min-validity judges."""

import contextlib
import ssl

from support import net, tls
from support.clock import Clock
from support.pki import HOUR, MINUTE, Pki
from support.tls import TlsCase

PLACES = ["leaf", "intermediate", "root"]


class ExpiryCase(TlsCase):
    def setUp(self):
        super().setUp()
        self.pki = Pki(self)

    def chain(self, short_lived, lasts):
        """Certificates by their place. The leaf's file has the intermediate too."""
        def dates(place):
            return {"lasts": lasts} if place == short_lived else {}

        root = self.pki.authority("root", **dates("root"))
        intermediate = self.pki.authority("intermediate", root, **dates("intermediate"))
        leaf = self.pki.leaf(intermediate, intermediate, **dates("leaf"))
        return dict(zip(PLACES, (leaf, intermediate, root)))


class Resumption(ExpiryCase):
    """Only aerelay's clock moves. Tickets last two hours, and the chains one."""

    def setUp(self):
        super().setUp()
        self.clock = Clock(self)

    def cases(self, places):
        for place in places:
            chain = self.chain(place, HOUR)
            for version in tls.VERSIONS:
                self.clock.set_ahead(0)
                yield chain, version

    def visits(self, visit):
        """What visit() gives at first, twice before the expiry, and after it."""
        outcomes = []
        for minutes in 0, 25, 50, 65:
            self.clock.set_ahead(minutes * MINUTE)
            outcomes.append(visit())
        return outcomes

    def visits_to_server(self, server, context):
        """Each visit offers the newest ticket."""
        sessions = [None]

        def visit():
            with contextlib.suppress(ssl.SSLError, ConnectionError):
                client = self.connect_tls(server.port, context, sessions[-1])
                if net.exchange(client, b"ping") == b"ping":
                    sessions.append(client.state.session)
                    return "resumed" if client.state.session_reused else "full"
            return "refused"

        return self.visits(visit)

    def visits_through_relay(self, context, *options):
        def tell_how(connection):
            connection.sendall(b"resumed" if connection.state.session_reused else b"full")

        def visit():
            data, _ = net.read_to_end(self.connect(relay.port))
            return data.decode() or "refused"

        relay = self.listen(*options, "relay", self.serve_tls(tell_how, context=context).url)
        return self.visits(visit)

    def test_server_verifies_a_client_again(self):
        for chain, version in self.cases(PLACES):
            server = self.listen_tls("--client-ca", chain["root"].cert, "echo")
            context = tls.client_context(version=version)
            context.load_cert_chain(chain["leaf"].cert, chain["leaf"].key)
            self.assertEqual(self.visits_to_server(server, context),
                             ["full", "resumed", "resumed", "refused"], version)
            server.wait_err("expired on")

    def test_server_shows_its_own_chain_again(self):
        for chain, version in self.cases(PLACES[:2]):
            server = self.listen_tls(
                "echo", credentials=["--cert", chain["leaf"].cert, "--key", chain["leaf"].key])
            context = tls.client_context(ca=None, version=version)
            self.assertEqual(self.visits_to_server(server, context),
                             ["full", "resumed", "resumed", "full"], version)

    def test_relay_verifies_its_target_again(self):
        for chain, version in self.cases(PLACES):
            context = tls.server_context(chain["leaf"], version=version)
            self.assertEqual(self.visits_through_relay(context, "--ca", chain["root"].cert),
                             ["full", "resumed", "resumed", "refused"], version)

    def test_relay_shows_its_own_chain_again(self):
        for chain, version in self.cases(PLACES[:2]):
            context = tls.server_context(client_ca="ca", version=version)
            context.load_verify_locations(chain["root"].cert)
            own = ["--client-cert", chain["leaf"].cert, "--client-key", chain["leaf"].key]
            self.assertEqual(self.visits_through_relay(context, *tls.trust(), *own),
                             ["full", "resumed", "resumed", "full"], version)
