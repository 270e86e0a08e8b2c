"""Real servers on loopback. Each starter returns once the server accepts connections."""

import os

from . import net
from .build import need_program, run_tool


def start_server(case, port, program, *args, **options):
    """Start a peer and wait, by connecting to it, until it listens on the port."""
    process = case.spawn(need_program(program), *args, **options)
    process.wait_for(lambda: net.accepts(port), f"a listener on {port}")
    return process


def nginx(case, listen_options="", directives=""):
    """Serve the files of case.tmp over HTTP. Returns the port."""
    port = case.free_port()
    temp_paths = "".join(f"{kind}_temp_path {case.tmp}/nginx-{kind};"
                         for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = case.file("nginx.conf", f"""
        daemon off;
        {"user root;" if os.geteuid() == 0 else ""}
        master_process off;
        pid {case.tmp}/nginx.pid;
        events {{}}
        http {{
            access_log off;
            {temp_paths}
            server {{
                listen {net.LOOPBACK}:{port} {listen_options};
                root {case.tmp};
                {directives}
            }}
        }}
    """)
    start_server(case, port, "nginx", "-e", "stderr", "-p", case.tmp, "-c", config)
    return port


def dnsmasq(case):
    """Knows only db.test, which is 192.0.2.7, and 2,000 bytes of TXT for big.test. Returns the
    port."""
    port, text = case.free_port(), ",".join(["x" * 250] * 8)
    start_server(
        case, port, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
        "--bind-interfaces", f"--listen-address={net.LOOPBACK}", f"--port={port}",
        "--edns-packet-max=4096", "--host-record=db.test,192.0.2.7",
        f"--txt-record=big.test,{text}")
    return port


def dig(port, *query):
    """The short answer of the name server on this loopback port."""
    return run_tool(need_program("dig"), "-r", f"@{net.LOOPBACK}", "-p", port, "+short",
                    "+tries=1", "+timeout=20", "+ignore", "+bufsize=4096", *query)


def redis(case, *args):
    """An empty Redis that saves nothing. Returns the port."""
    port = case.free_port()
    start_server(case, port, "redis-server", "--bind", net.LOOPBACK, "--port", port, "--save", "",
                 *args)
    return port


def haproxy(case, directives, bind_options=""):
    """A TCP proxy with the given lines, such as "server a HOST:PORT". Returns the port.

    The wait for it is itself a connection, which may reach the server behind it.
    """
    port = case.free_port()
    config = case.file(f"haproxy-{port}.cfg", f"""
        global
            maxconn 256
            nbthread 1
        listen test
            mode tcp
            timeout connect 20s
            timeout client 60s
            timeout server 60s
            bind {net.LOOPBACK}:{port} {bind_options}
            {directives}
    """.rstrip() + "\n")
    start_server(case, port, "haproxy", "-db", "-f", config)
    return port
