"""The kinds of client. Each is one visit, which checks every byte that it gets."""

import asyncio
import socket
import struct

from support import net
from support.data import KIB, MIB, first_difference, payload

POOL = memoryview(payload(16 * MIB))
REQUEST = struct.Struct("!II?")  # to the origin: offset and size in POOL, and whether to reset


class Visit:
    """One connection, as an asynchronous context. It reports to its `crowd`."""

    def __init__(self, crowd, random, port, kind=socket.SOCK_STREAM):
        self.crowd, self.random, self._port = crowd, random, port
        self._loop = asyncio.get_running_loop()
        self.socket = socket.socket(type=kind)
        self.socket.setblocking(False)

    async def __aenter__(self):
        async with self.crowd.door:
            await self._loop.sock_connect(self.socket, (net.LOOPBACK, self._port))
        return self

    async def __aexit__(self, *_):
        self.socket.close()

    def pick(self, largest):
        """A slice of POOL. Small sizes are as likely as large ones, by order of magnitude."""
        size = round(largest ** self.random.random())
        start = self.random.randrange(len(POOL) - size)
        return slice(start, start + size)

    async def send(self, data):
        await self._loop.sock_sendall(self.socket, data)

    async def send_and_shut(self, data):
        await self.send(data)
        self.socket.shutdown(socket.SHUT_WR)

    async def receive(self, size):
        return await self._loop.sock_recv(self.socket, size)

    def check(self, got, expected):
        if got != bytes(expected):
            raise AssertionError(f"wrong byte at {first_difference(got, expected)} of a read")
        self.crowd.counts["bytes checked"] += len(got)

    async def expect(self, data, step=256 * KIB, pause=0):
        while data:
            chunk = await self.receive(min(step, len(data)))
            if not chunk:
                raise AssertionError(f"EOF with {len(data)} bytes to come")
            self.check(chunk, data[:len(chunk)])
            data = data[len(chunk):]
            if pause:
                await self.crowd.rest(pause)

    async def expect_end(self):
        if await self.receive(1):
            raise AssertionError("more bytes than were sent")


async def chat(visit):
    """Small messages with long silences between them."""
    for _ in range(visit.random.randint(1, 10)):
        message = POOL[visit.pick(4 * KIB)]
        await visit.send(message)
        await visit.expect(message)
        await visit.crowd.rest(visit.random.uniform(0, 30))
        if visit.crowd.is_over():
            break
    await visit.send_and_shut(b"")
    await visit.expect_end()


async def bulk(visit):
    data = POOL[visit.pick(8 * MIB)]
    await asyncio.gather(visit.send_and_shut(data), visit.expect(data))
    await visit.expect_end()


async def read_slowly(visit):
    """Offers more than the sockets on the way can hold, stalls, and then reads in small steps."""
    data = POOL[visit.random.randrange(4 * MIB):]
    sender = asyncio.ensure_future(visit.send_and_shut(data))
    await visit.crowd.rest(visit.random.uniform(0, 5))
    await visit.expect(data, step=64 * KIB, pause=0.05)
    await sender
    await visit.expect_end()


async def abort(visit):
    """Leaves with bytes on their way in both directions, or before any has been sent."""
    if visit.random.random() < 0.8:
        data = POOL[visit.pick(4 * MIB)]
        sender = asyncio.ensure_future(visit.send(data))
        await visit.expect(data[:visit.random.randrange(len(data))])
        sender.cancel()
        await asyncio.wait([sender])
    if visit.random.random() < 0.7:
        net.reset(visit.socket)


async def download(visit):
    """From the origin. What it cuts short must not arrive with a clean end."""
    part, resets = visit.pick(4 * MIB), visit.random.random() < 0.5
    await visit.send(REQUEST.pack(part.start, part.stop - part.start, resets))
    try:
        await visit.expect(POOL[part])
        await visit.expect_end()
    except ConnectionResetError:
        if not resets:
            raise
    else:
        if resets:
            raise AssertionError("a reset arrived as a clean end")


def origin(sock):
    """The handler of the server behind `download`."""
    start, size, resets = REQUEST.unpack(net.read_exactly(sock, REQUEST.size))
    sock.sendall(POOL[start:start + size])
    if resets:
        net.reset(sock)


async def exchange_datagrams(visit):
    """A datagram may be lost, which ends the visit, but not damaged."""
    for _ in range(20):
        data = POOL[visit.pick(9000)]
        await visit.send(data)
        try:
            visit.check(await asyncio.wait_for(visit.receive(64 * KIB), 5), data)
        except asyncio.TimeoutError:
            visit.crowd.counts["datagrams lost"] += 1
            return
        visit.crowd.counts["datagrams returned"] += 1
