"""The real servers that checks are raced on. Each yields its URL and the checkers' environment."""

import contextlib
import shutil
import ssl
import subprocess
from pathlib import Path

from contenders import Address, postgres_program
from network import LOOPBACK, await_listener
from processes import Failure, Process

PORT = 7100
ADDRESS = Address(LOOPBACK, PORT)

# PostgreSQL won't run as root, which the benchmark is or pretends to be. Its shared memory
# must end with it, although it is killed.
NOT_AS_ROOT = ["unshare", "--ipc", "--user", "--map-user=65534", "--map-group=65534"]


def installed(program):
    if not shutil.which(program):
        raise Failure(f"{program} is not installed")
    return program


@contextlib.contextmanager
def running(stage, *command):
    with Process(command, {stage.load_core}) as server:
        await_listener(server, ADDRESS)
        yield


def prepare(directory, *command):
    if not directory.exists():
        subprocess.run(command, capture_output=True, check=True)


def nginx(stage, listen_options="", directives=""):
    temp_paths = "".join(f"{kind}_temp_path {stage.scratch}/{kind};"
                         for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = stage.write("health.conf", f"""
        daemon off;
        master_process off;
        user root;
        pid {stage.scratch}/health.pid;
        events {{}}
        http {{
            access_log off;
            {temp_paths}
            server {{ listen {ADDRESS} {listen_options}; {directives} return 200 ok; }}
        }}\n""")
    return running(stage, installed("nginx"), "-e", "stderr", "-p", stage.scratch, "-c", config)


@contextlib.contextmanager
def http(stage):
    with nginx(stage):
        yield f"http://{ADDRESS}/health", {}


@contextlib.contextmanager
def https(stage):
    """The roots are the system's bundle, with the server's certificate at its end."""
    pem, bundle = stage.certificate(2048), ssl.get_default_verify_paths().cafile
    if not bundle:
        raise Failure("the system has no bundle of roots")
    own = "".join(pem.read_text().partition("-----BEGIN CERTIFICATE")[1:])
    roots = stage.write("roots.pem", Path(bundle).read_text() + own)
    directives = f"ssl_certificate {pem}; ssl_certificate_key {pem}; ssl_protocols TLSv1.3;"
    with nginx(stage, "ssl", directives):
        yield f"https://{ADDRESS}/health", {"SSL_CERT_FILE": str(roots)}


@contextlib.contextmanager
def postgres(stage):
    """It asks for a password, as a server on a network does."""
    data = stage.scratch / "postgres"
    prepare(data, *NOT_AS_ROOT, installed(postgres_program("initdb")), "--no-sync", "--locale=C",
            "--username=postgres", data)
    (data / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
    (data / "postmaster.pid").unlink(missing_ok=True)
    with running(stage, *NOT_AS_ROOT, postgres_program("postgres"), "-D", data, "-h", LOOPBACK,
                 "-p", PORT, "-k", "", "-F", "--dynamic_shared_memory_type=mmap"):
        yield f"postgres://postgres@{ADDRESS}", {}


@contextlib.contextmanager
def mysql(stage):
    data = stage.scratch / "mariadb"
    common = ["--no-defaults", f"--datadir={data}", "--user=root", "--skip-name-resolve"]
    prepare(data, installed("mariadb-install-db"), *common,
            "--auth-root-authentication-method=normal")
    with running(stage, installed("mariadbd"), *common, f"--bind-address={LOOPBACK}",
                 f"--port={PORT}", f"--socket={data}/socket", f"--pid-file={data}/pid"):
        yield f"mysql://{ADDRESS}", {}


@contextlib.contextmanager
def redis(stage):
    with running(stage, installed("redis-server"), "--bind", LOOPBACK, "--port", PORT, "--save", "",
                 "--dir", stage.scratch):
        yield f"redis://{ADDRESS}", {}
