"""aerelay in one of its modes, with its connections made and their far ends in the test's hands."""

from . import net


def connecting(case, *args, **options):
    """aerelay in connect mode, and its peer's socket."""
    server = case.serve()
    process = case.start(*args, server.target, **options)
    return process, server.accept()


def listening(case, *args, **options):
    """aerelay in listen mode, and its client's socket."""
    process = case.listen(*args, **options)
    return process, case.connect(process.port)


class Relay:
    """A relay (.process, on .port) in front of a .server whose clients the test accepts."""

    def __init__(self, case, *args, **options):
        self._case = case
        self.server = case.serve()
        self.process = case.listen(*args, "relay", self.server.target, **options)
        self.port = self.process.port

    def pair(self):
        """The client's and the back end's socket of a new connection that is fully set up."""
        client = self._case.connect(self.port)
        backend = self.server.accept()
        backend.sendall(b"?")
        net.read_exactly(client, 1)
        return client, backend


def echo_relay(case, *args, **options):
    """A relay in front of an echo server."""
    return case.listen(*args, "relay", case.serve(net.echo).target, **options)
