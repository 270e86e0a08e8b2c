"""Reads --metrics while a measurement runs."""

import contextlib
import socket
import threading

from contenders import AERELAY_METRICS, METRICS_SOCKET
from processes import Failure


def fetch(path, page):
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as sock:
        sock.connect(str(path))
        sock.sendall(f"GET /{page} HTTP/1.0\r\n\r\n".encode())
        return b"".join(iter(lambda: sock.recv(1 << 16), b"")).startswith(b"HTTP/1.1 200")
    return False


def scraped(workload):
    """The workload, with both pages read once a second. Only one contender serves them."""
    def measure(stage, contender, seconds):
        done, answers = threading.Event(), []

        def scrape():
            while not done.wait(1):
                answers.append(all(fetch(stage.scratch / METRICS_SOCKET, page)
                                   for page in ("metrics", "connections")))

        thread = threading.Thread(target=scrape)
        thread.start()
        try:
            sample = workload(stage, contender, seconds)
        finally:
            done.set()
            thread.join()
        if contender in AERELAY_METRICS and not any(answers):
            raise Failure("answered no scrape")
        return sample

    return measure
