"""SOCKS and HTTP CONNECT proxies: real ones, and fakes that play the target themselves."""

import base64
import collections
import socket

from . import net, peers

PASSWORD_VARIABLE = "AERELAY_PROXY_PASSWORD"
GRANTED = {"4": b"\0\x5a" + bytes(6),
           "5": b"\5\0\0\1" + bytes(6),
           "connect": b"HTTP/1.1 200 Connection established\r\nVia: fake\r\n\r\n"}
REFUSED = {"4": b"\0\x5b" + bytes(6),
           "5": b"\5\5\0\1" + bytes(6),
           "connect": b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"}

Request = collections.namedtuple("Request", "host port user password", defaults=(None, None))


def _port(sock):
    return int.from_bytes(net.read_exactly(sock, 2), "big")


def _counted(sock):
    return net.read_exactly(sock, net.read_exactly(sock, 1)[0])


def _terminated(sock):
    return net.read_through(sock, b"\0")[:-1].decode()


def _expect(sock, data):
    got = net.read_exactly(sock, len(data))
    if got != data:
        raise AssertionError(f"the proxy got {got} instead of {data}")


def _read_socks4(sock):
    _expect(sock, b"\4\1")
    port, address, user = _port(sock), net.read_exactly(sock, 4), _terminated(sock)
    named = address[:3] == bytes(3) and address[3]
    return Request(_terminated(sock) if named else socket.inet_ntoa(address), port, user or None)


def _read_socks5_login(sock):
    """Ask for the user and password whenever the client offers them."""
    _expect(sock, b"\5")
    if 2 not in _counted(sock):
        sock.sendall(b"\5\0")
        return ()
    sock.sendall(b"\5\2")
    _expect(sock, b"\1")
    login = _counted(sock).decode(), _counted(sock).decode()
    sock.sendall(b"\1\0")
    return login


def _read_socks5(sock):
    login = _read_socks5_login(sock)
    _expect(sock, b"\5\1\0")
    readers = {b"\1": lambda: socket.inet_ntoa(net.read_exactly(sock, 4)),
               b"\3": lambda: _counted(sock).decode(),
               b"\4": lambda: socket.inet_ntop(socket.AF_INET6, net.read_exactly(sock, 16))}
    return Request(readers[net.read_exactly(sock, 1)](), _port(sock), *login)


def _read_connect(sock):
    _expect(sock, b"CONNECT ")
    first, *lines = net.read_through(sock, b"\r\n\r\n").decode().split("\r\n")[:-2]
    host, _, port = first.split(" ")[0].rpartition(":")
    basic = dict(line.split(": ", 1) for line in lines).get("Proxy-Authorization")
    login = base64.b64decode(basic.removeprefix("Basic ")).decode().split(":", 1) if basic else ()
    return Request(host, int(port), *login)


def read_request(protocol, sock):
    """Talk to a client up to the point where the proxy grants or refuses its Request."""
    return {"4": _read_socks4, "5": _read_socks5, "connect": _read_connect}[protocol](sock)


def fake(case, protocol, handler=net.echo, reply=None, address=0):
    """A net.Server that answers each request with `reply` and then calls the handler.

    .options points aerelay at it, and .requests lists what it was asked for.
    """
    requests = []

    def session(sock):
        requests.append(read_request(protocol, sock))
        sock.sendall(GRANTED[protocol] if reply is None else reply)
        return handler(sock)

    server = case.serve(session, address)
    server.requests = requests
    server.options = ["-X", protocol, "-x", server.target]
    return server


def tinyproxy(case, login=()):
    """Returns the options that point at it. `login` is a user and a password to require."""
    port = case.free_port()
    config = case.file("tinyproxy.conf", f"Listen {net.LOOPBACK}\nPort {port}\nTimeout 60\n"
                       + (f"BasicAuth {' '.join(login)}\n" if login else ""))
    peers.start_server(case, port, "tinyproxy", "-d", "-c", config)
    return ["-X", "connect", "-x", f"{net.LOOPBACK}:{port}"]


def microsocks(case, login=()):
    """Like tinyproxy, for SOCKS5."""
    port = case.free_port()
    peers.start_server(case, port, "microsocks", "-i", net.LOOPBACK, "-p", port,
                       *(["-u", login[0], "-P", login[1]] if login else []))
    return ["-X", "5", "-x", f"{net.LOOPBACK}:{port}"]
