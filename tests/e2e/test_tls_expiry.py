"""The earliest expiry in a chain ends resumption, and is what --min-validity judges."""

import contextlib
import hashlib
import ssl

from support import net, tls
from support.checks import CheckCase
from support.clock import Clock
from support.pki import DAY, HOUR, MINUTE, Pki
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


class MinValidity(ExpiryCase, CheckCase):
    def test_whole_verified_chain_is_judged(self):
        for place in PLACES:
            chain = self.chain(place, 5 * DAY)
            target = ["--ca", chain["root"].cert, self.serve_tls(name=chain["leaf"]).url]
            self.assert_passes("--min-validity", "4d", *target)
            self.assert_check_fails(["--min-validity", "30d", *target], f"CN={place}",
                                    f"expires on {chain[place].date}")

    def test_insecure_judges_the_issuers_that_were_sent(self):
        chain = self.chain("intermediate", 5 * DAY)
        self.assert_check_fails(
            ["--insecure", "--min-validity", "30d", self.serve_tls(name=chain["leaf"]).url],
            "CN=intermediate")

    def test_pin_judges_the_pinned_certificate_alone(self):
        leaf = self.chain("intermediate", 5 * DAY)["leaf"]
        first, end, _ = leaf.cert.read_text().partition(ssl.PEM_FOOTER)
        pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(first + end)).hexdigest()
        self.assert_passes("--pin", f"sha256:{pin}", "--min-validity", "30d",
                           self.serve_tls(name=leaf).url)

    def test_what_was_sent_outside_the_chain_is_not_judged(self):
        root = self.pki.authority("root")
        stray = self.pki.authority("stray", lasts=DAY)
        url = self.serve_tls(name=self.pki.leaf(root, stray, root)).url
        for way in ["--ca", root.cert], ["--insecure"]:
            self.assert_passes(*way, "--min-validity", "30d", url)

    def test_certificate_that_has_expired_is_called_so(self):
        self.assert_check_fails(
            ["--insecure", "--min-validity", "1d", self.serve_tls(name="expired").url],
            "CN=expired expired on 2021-01-01")
