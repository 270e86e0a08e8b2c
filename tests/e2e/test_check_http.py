"""Checks of http:// URLs, against fake servers."""

import base64

from support import net, procfs, proxies
from support.build import is_sanitized, need, need_ipv6, need_linux
from support.data import MIB
from support.resolver import Resolver
from support.scripts import HEAD, ScriptCase, close, dripped, script

URL = "http://HOST/health"
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Content-Length: 1\r\ntransfer-encoding:  Chunked\r\n\r\n"


def status(code):
    return b"HTTP/1.1 %d Some Words\r\n\r\n" % code


class Request(ScriptCase):
    def request(self, url, *options):
        return self.assert_ready(url, HEAD, status(200), options=options)[0].decode().split("\r\n")

    def test_path_and_query_are_sent_but_no_fragment(self):
        for rest, sent in [("", "/"), ("?a=b@c", "/?a=b@c"), ("/a@b/%41?c#d", "/a@b/%41?c"),
                           ("/a b\r\nX: é", "/a%20b%0D%0AX:%20%C3%A9")]:
            self.assertEqual(self.request(f"http://HOST{rest}")[0], f"GET {sent} HTTP/1.1")

    def test_a_login_goes_as_basic(self):
        self.assertIn("Authorization: Basic " + base64.b64encode(b"me@x:p:/%").decode(),
                      self.request("http://me%40x:p:%2f%25@HOST/"))

    def test_headers_add_and_replace(self):
        lines = self.request("http://me:pw@HOST", "--header", "host: app.test", "--header", "X: 1",
                             "--header", "X: 2", "--header", "Authorization: Bearer t")
        self.assertCountEqual(lines[1:-2], [
            "host: app.test", "X: 1", "X: 2", "Authorization: Bearer t", "User-Agent: aerelay",
            "Accept: */*", "Connection: close"])

    def test_host_has_no_default_port(self):
        Resolver(self)
        heard = []
        proxy = proxies.fake(self, "5", script(lambda sock: heard.append(HEAD(sock)), status(200)))
        self.assert_passes(*proxy.options, "http://app.test")
        self.assert_passes(*proxy.options, "http://app.test:81")
        self.assertEqual([head.split(b"\r\n")[1] for head in heard],
                         [b"Host: app.test", b"Host: app.test:81"])

    def test_a_zone_is_decoded_and_not_sent(self):
        need_ipv6()
        server = self.serve(script(HEAD, status(200)), ("::1", 0))
        code, (result,) = self.results(f"http://[::1%251]:{server.port}/")
        self.assertEqual((code, result["target"]), (0, f"[::1%1]:{server.port}"))
        self.assertIn(b"\r\nHost: [::1]:%d\r\n" % server.port, server.result()[0])

    def test_bad_options(self):
        url = f"http://{self.closed_target()}"
        for header in "X: a\r\nY: b", "X: a\n", "no colon", ": b", "X Y: z", "X: " + "x" * 17000:
            self.assert_fails(self.aerelay("-z", "--header", header, url), 2, "--header")
        for codes in "", "20", "2000", "600", "200,", "299-200", "200-", "2xx":
            self.assert_fails(self.aerelay("-z", "--status", codes, url), 2, "--status")
        for words in [url.replace("http", "redis")], ["--send", "x", url]:
            self.assert_fails(self.aerelay("-z", "--status", "200", *words), 2, "--status")
            self.assert_fails(self.aerelay("-z", "--header", "A: b", *words), 2, "--header")
        self.assert_fails(self.aerelay("-z", f"{url}/{'x' * 8192}"), 2, "too long")


class Status(ScriptCase):
    def test_200_to_399_pass(self):
        for code in 200, 204, 302, 399:
            self.assert_ready(URL, status(code))
        for code in 400, 404, 503:
            self.assert_unready(URL + "?token=x", status(code),
                                reason=f"GET /health: {code} Some Words")

    def test_status_replaces_the_range(self):
        options = ["--status", "200-204,401,101"]
        for code in 101, 200, 204, 401:
            self.assert_ready(URL, status(code), options=options)
        for code in 205, 302:
            self.assert_unready(URL, status(code), options=options, reason=code)

    def test_interim_replies_are_skipped(self):
        interim = status(100) + b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
        self.assert_ready(URL, interim, b"HTTP/1.0 200\n\n")
        self.assert_unready(URL, interim, status(503), reason="503")
        self.assert_unready(URL, interim * 2000, reason="64 KiB")

    def test_not_http(self):
        for reply in b"SSH-2.0-x\r\n", b"HTTP/1.1 2000\r\n", b"HTTP/1.1 20x\r\n", b"HTTP/1.\n":
            self.assert_unready(URL, reply, reason="not HTTP")

    def test_a_head_has_64_kib_at_most(self):
        head = (OK + b"X: ").ljust(65536 - 4, b"x")
        self.assert_ready(URL, head + b"\r\n\r\n")
        self.assert_unready(URL, head + b"x\r\n\r\n", reason="64 KiB")


class Body(ScriptCase):
    EXPECT = ["--expect", "ready"]

    def test_every_framing(self):
        for reply in (OK + b"\r\nall ready", OK + b"Content-Length: 9\r\n\r\nall ready",
                      CHUNKED + b"A;x=y\r\n0123456 re\r\n1\r\na\r\n2\r\ndy\r\n"):
            self.assert_ready(URL, reply, options=self.EXPECT)
            self.assert_ready(URL, dripped(reply), options=self.EXPECT)

    def test_only_the_body_is_searched_and_its_end_is_seen(self):
        for reply in (OK + b"X: ready\r\nContent-Length: 0\r\n\r\n",
                      OK + b"Content-Length: 4\r\n\r\nready",
                      CHUNKED + b"1;ready\r\nx\r\n0\r\nX: ready\r\n\r\n",
                      status(204) + b"ready"):
            self.assert_unready(URL, reply, options=self.EXPECT, reason='expected "ready"')
        self.assert_unready(URL, OK + b"\r\nbusy", close, options=self.EXPECT, reason='got "busy"')

    def test_the_status_must_pass_too(self):
        self.assert_unready(URL, status(503) + b"ready", options=self.EXPECT, reason="503")

    def test_broken_framing(self):
        for reply in (CHUNKED + b"ready\r\n", CHUNKED + b"1\r\nxready\r\n",
                      CHUNKED + b"1" + b"0" * 16 + b"5\r\nready",
                      OK + b"Content-Length: -1\r\n\r\nready"):
            self.assert_unready(URL, reply, options=self.EXPECT, reason="not a")

    def test_an_endless_body_meets_the_time_limit(self):
        def endless(sock):
            while True:
                sock.sendall(b"x" * 65536)

        self.assert_ready(URL, OK + b"\r\n", endless)
        self.assert_unready(URL, OK + b"\r\n", endless, options=[*self.EXPECT, "-w", "200ms"],
                            reason="timed out")

    def test_memory_stays_flat(self):
        need_linux()
        need(not is_sanitized(), "a sanitizer distorts memory")
        server = self.serve()
        check = self.start("-z", *self.EXPECT, f"http://{server.target}")
        client = server.accept()
        HEAD(client)
        client.sendall(CHUNKED)
        before = procfs.rss(check)
        for _ in range(64):
            client.sendall(b"100000\r\n" + b"x" * MIB + b"\r\n")
        self.assertLess(procfs.rss(check) - before, 2 * MIB)
        net.send_and_shut(client, b"5\r\nready")
        self.assert_status(check, 0)
