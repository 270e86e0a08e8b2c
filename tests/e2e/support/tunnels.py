"""Hubs and agents, and links whose far end is in the test's hands."""

import secrets

from . import net
from .build import need_tls
from .case import Case

PROTOCOL = "aerelay-tunnel/1"
OPEN, CONFIRM, START, DATA, END, DONE, PING, PONG = range(1, 9)
WAITING = r"Waiting for agents on \S+ (\d+)"
CONNECTED = "connected to the hub"


def frame(kind, body=b""):
    return bytes([kind]) + len(body).to_bytes(3, "big") + body


def read_frame(sock):
    header = net.read_exactly(sock, 4)
    return header[0], net.read_exactly(sock, int.from_bytes(header[1:], "big"))


class TunnelCase(Case):
    """.key is the file of a shared key. .options go to every hub and agent."""

    options = []

    def setUp(self):
        super().setUp()
        need_tls()
        self.key = self.new_key("key")

    def new_key(self, name):
        return self.file(name, secrets.token_hex(32) + "\n")

    def hub(self, *args, port=0, listen=f"{net.LOOPBACK}:0"):
        """A relay to a tunnel. Clients come to its .port, and agents to its .url."""
        hub = self.start("-l", listen, "--psk", self.key, *self.options, *args, "relay",
                         f"tunnel://{net.LOOPBACK}:{port}")
        hub.agent_port = int(hub.wait_err(WAITING)[1])
        hub.url = f"tunnel://{net.LOOPBACK}:{hub.agent_port}"
        return hub

    def agent(self, url, *args, key=None, connected=True):
        agent = self.start("-l", url, "--psk", key or self.key, *self.options, *args)
        if connected:
            agent.wait_err(CONNECTED)
        return agent

    def tunnel(self, *args):
        """A hub, and an agent with these words."""
        hub = self.hub()
        return hub, self.agent(hub.url, *args)

    def link_source(self, hub, protocol=PROTOCOL):
        """A port on which each plain connection becomes a link to the hub."""
        return self.listen("--psk", self.key, "--alpn", protocol, "relay",
                           f"tls://{net.LOOPBACK}:{hub.agent_port}").port

    def spare_link(self, source):
        """A link that the hub is known to have."""
        link = self.connect(source)
        link.sendall(frame(PING))
        self.assertEqual(read_frame(link), (PONG, b""))
        return link
