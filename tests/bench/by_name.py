"""Passing TLS through by its server name. Each client starts with a real ClientHello."""

import contextlib
import ssl

import workloads
from contenders import (BIG_BUFFER, DEFAULT, MANY, OURS, REFERENCE, default_and_tuned, enter,
                        nginx_stream_module)

NAME, OTHER_NAME = "wanted.test", "other.test"


def client_hello():
    outgoing = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), outgoing,
                                                              server_hostname=NAME)
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


def served(workload, **options):
    def measure(stage, contender, seconds):
        path = stage.scratch / "hello"
        path.write_bytes(client_hello())
        run = workloads.served(workloads.relay, workload, hello=path, **options)
        return run(stage, contender, seconds)
    return measure


def aerelay(stage, job, names=2):
    rules = [f"-l {job.listen} --sni {n}.{OTHER_NAME} relay {job.target.host}:1\n"
             for n in range(names - 1)]
    rules.append(f"-l {job.listen} --sni {NAME} relay {job.target}\n")
    return [stage.aerelay, "--quiet", "--config", stage.write("names.conf", "".join(rules))]


def nginx(stage, job, tuned=False):
    config = stage.write("nginx-names.conf", f"""
        {nginx_stream_module()}
        daemon off;
        user root;
        pid {stage.scratch}/nginx-names.pid;
        events {{ worker_connections {MANY}; multi_accept {"on" if tuned else "off"}; }}
        stream {{
            upstream wanted {{ server {job.target}; }}
            upstream other {{ server {job.target.host}:1; }}
            map $ssl_preread_server_name $backend {{ {NAME} wanted; {OTHER_NAME} other; }}
            server {{
                listen {job.listen};
                ssl_preread on;
                proxy_pass $backend;
                {f"proxy_buffer_size {BIG_BUFFER};" if tuned else ""}
            }}
        }}\n""")
    return ["nginx", "-e", "stderr", "-p", stage.scratch, "-c", config]


def sniproxy(stage, job):
    config = stage.write("sniproxy.conf", f"""
        listener {job.listen} {{
            protocol tls
            table names
        }}
        table names {{
            {OTHER_NAME} {job.target.host}:1
            {NAME} {job.target}
        }}\n""")
    # As root it would switch to another user, and the benchmark's namespace has none.
    return ["unshare", "--map-user=1", "--map-group=1", "sniproxy", "-f", "-n", MANY, "-c", config]


CONTENDERS = (enter("aerelay", OURS, None, aerelay) + default_and_tuned("nginx", "nginx", nginx)
              + enter("sniproxy", DEFAULT, "sniproxy", sniproxy))
MANY_AND_FEW = (enter("aerelay", OURS, None, aerelay, names=10000)
                + enter("two-names", REFERENCE, None, aerelay))
