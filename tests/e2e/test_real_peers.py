"""Real programs on the far side: curl, nginx, Redis, nc, ncat and socat."""

from support import net, peers
from support.build import AERELAY, need_program
from support.case import Case
from support.data import MIB, payload
from support.process import PIPE


class Http(Case):
    def setUp(self):
        super().setUp()
        self.data = payload(21 * MIB)
        self.file("large", self.data)
        self.nginx = peers.nginx(self)

    def test_curl_fetches_a_large_file_through_a_relay(self):
        port = self.listen("relay", net.LOOPBACK, self.nginx).port
        curl = self.spawn(need_program("curl"), "-q", "-fsS", "--noproxy", "*",
                          f"http://{net.LOOPBACK}:{port}/large")
        self.assert_status(curl, 0)
        self.assert_same(curl.out, self.data)

    def test_a_piped_request_gets_the_whole_reply(self):
        process = self.aerelay(net.LOOPBACK, self.nginx, stdin=b"GET /large HTTP/1.0\r\n\r\n")
        self.assert_status(process, 0)
        self.assert_same(process.out.partition(b"\r\n\r\n")[2], self.data)


class Redis(Case):
    def test_every_request_of_redis_benchmark_crosses_a_relay(self):
        redis = peers.redis(self)
        port = self.listen("relay", net.LOOPBACK, redis).port
        benchmark = self.spawn(need_program("redis-benchmark"), "-h", net.LOOPBACK, "-p", port,
                               "-q", "-c", 50, "-n", 2000, "INCR", "hits")
        self.assert_status(benchmark, 0)
        reply = self.aerelay(net.LOOPBACK, redis, stdin=b"GET hits\r\nQUIT\r\n")
        self.assertEqual(reply.out, b"$4\r\n2000\r\n+OK\r\n")


class TarStream:
    """A subclass gives its program's four command lines, in which PORT stands for the port."""

    def command(self, line):
        program, *args = line.replace("PORT", str(self.port)).split()
        return [AERELAY if program == "aerelay" else need_program(program), *args]

    def setUp(self):
        super().setUp()
        self.port = self.free_port()
        self.files = {f"file{n}": payload(size, n) for n, size in enumerate([0, 1, 5 * MIB, 999])}
        for name, data in self.files.items():
            self.file(name, data)
        (self.tmp / "copy").mkdir()

    def start_sender(self, line):
        tar = self.spawn(need_program("tar"), "-cf", "-", *self.files, stdout=PIPE)
        return self.spawn(*self.command(line), stdin=tar.stdout)

    def start_receiver(self, line):
        receiver = self.spawn(*self.command(line), stdout=PIPE)
        self.extractor = self.spawn("tar", "-xf", "-", "-C", "copy", stdin=receiver.stdout)
        return receiver

    def assert_crosses(self, listener, start_client, client_line):
        listener.wait_err("(?i)listening on")
        for process in start_client(client_line), listener, self.extractor:
            self.assert_status(process, 0)
        for name, data in self.files.items():
            self.assert_same((self.tmp / "copy" / name).read_bytes(), data)

    def test_aerelay_connects_and_sends(self):
        self.assert_crosses(self.start_receiver(self.LISTEN_AND_RECEIVE),
                            self.start_sender, "aerelay -N 127.0.0.1 PORT")

    def test_aerelay_connects_and_receives(self):
        self.assert_crosses(self.start_sender(self.LISTEN_AND_SEND),
                            self.start_receiver, "aerelay 127.0.0.1 PORT")

    def test_aerelay_listens_and_sends(self):
        self.assert_crosses(self.start_sender("aerelay -vl 127.0.0.1 PORT"),
                            self.start_receiver, self.CONNECT_AND_RECEIVE)

    def test_aerelay_listens_and_receives(self):
        self.assert_crosses(self.start_receiver("aerelay -vl 127.0.0.1 PORT"),
                            self.start_sender, self.CONNECT_AND_SEND)


class Nc(TarStream, Case):
    LISTEN_AND_RECEIVE = "nc.openbsd -nvl 127.0.0.1 PORT"
    LISTEN_AND_SEND = "nc.openbsd -Nnvl 127.0.0.1 PORT"
    CONNECT_AND_RECEIVE = "nc.openbsd -n 127.0.0.1 PORT"
    CONNECT_AND_SEND = "nc.openbsd -Nn 127.0.0.1 PORT"


class Ncat(TarStream, Case):
    LISTEN_AND_RECEIVE = "ncat --recv-only -nvl 127.0.0.1 PORT"
    LISTEN_AND_SEND = "ncat --send-only -nvl 127.0.0.1 PORT"
    CONNECT_AND_RECEIVE = "ncat --recv-only -n 127.0.0.1 PORT"
    CONNECT_AND_SEND = "ncat --send-only -n 127.0.0.1 PORT"


class Socat(TarStream, Case):
    LISTEN_AND_RECEIVE = "socat -d -d -u TCP-LISTEN:PORT,bind=127.0.0.1,reuseaddr STDOUT"
    LISTEN_AND_SEND = "socat -d -d -u STDIN TCP-LISTEN:PORT,bind=127.0.0.1,reuseaddr"
    CONNECT_AND_RECEIVE = "socat -u TCP:127.0.0.1:PORT STDOUT"
    CONNECT_AND_SEND = "socat -u STDIN TCP:127.0.0.1:PORT"
