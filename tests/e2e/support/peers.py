"""Real servers on loopback. Each starter returns once the server accepts connections."""

from . import net
from .build import need_program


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
