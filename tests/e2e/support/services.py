"""Real databases, brokers and mail servers on loopback, each with all its files in case.tmp.

Each starter returns a Service once it accepts connections. With `tls` it also offers STARTTLS,
with the certificate "server".
"""

import collections
import grp
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

from .build import missing_peer, need_program, run_tool
from .certs import Identity, identity
from .net import LOOPBACK, accepts

Service = collections.namedtuple("Service", "process port target")

# RabbitMQ takes four seconds of a core, which it may have to share with many tests.
START_SECONDS = 75

# Debian's Python modules are not seen by any other python3 on the PATH.
SYSTEM_PYTHON = "/usr/bin/python3"
FTP_SERVER = """
import sys
from pyftpdlib import handlers, servers
host, port, *credentials = sys.argv[1:]
handler = handlers.TLS_FTPHandler if credentials else handlers.FTPHandler
handler.certfile, handler.keyfile = credentials or (None, None)
handler.banner = "A banner so long that the server sends it as a reply of several lines. " * 2
servers.FTPServer((host, int(port)), handler).serve_forever()
"""


def _start(case, port, program, *args, **options):
    process = case.spawn(need_program(program), *args, **options)
    process.wait_for(lambda: accepts(port), f"a listener on {port}", START_SECONDS)
    return Service(process, port, f"{LOOPBACK}:{port}")


def _packaged(pattern):
    """A program that Debian keeps off the PATH; of several versions, the last."""
    found = sorted(Path("/usr/lib").glob(pattern))
    return found[-1] if found else need_program(Path(pattern).name)


def _python_with(*modules):
    python = need_program(SYSTEM_PYTHON)
    for module in modules:
        if subprocess.run([python, "-c", f"import {module}"], capture_output=True).returncode:
            missing_peer(module)
    return python


class Home:
    """A directory for a server that won't run as root, and the user that it runs as."""

    def __init__(self, case, name):
        self.user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        self.options = {} if os.geteuid() else {
            "user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        self.path = case.tmp / name
        case.tmp.chmod(0o755)
        self.path.mkdir()
        self._give(self.path)

    def _give(self, path):
        os.chown(path, self.user.pw_uid, self.user.pw_gid if self.options else -1)
        path.chmod(0o700)
        return path

    def credentials(self):
        cert, key = (self._give(Path(shutil.copy(path, self.path)))
                     for path in identity("server")[:2])
        return Identity(cert, key, None)


class Postgres:
    """A new cluster. The user postgres is trusted, "app" is asked for a password, and all others
    are refused."""

    def __init__(self, case):
        self.case = case
        self.home = Home(case, "postgres")
        self.data = self.home.path / "data"
        self.run("initdb", "--no-sync", "--locale=C", "--auth=trust", "--username=postgres",
                 self.data)
        (self.data / "pg_hba.conf").write_text("host all postgres all trust\n"
                                               "host all app all scram-sha-256\n")

    @staticmethod
    def program(name):
        return _packaged(f"postgresql/*/bin/{name}")

    def run(self, name, *args):
        self.case.assert_status(self.case.spawn(self.program(name), *args, **self.home.options), 0)

    def start(self, *settings, tls=False):
        port = self.case.free_port()
        settings = [f"listen_addresses={LOOPBACK}", f"port={port}", "unix_socket_directories=",
                    "fsync=off", "shared_buffers=1MB", *settings]
        if tls:
            own = self.home.credentials()
            settings += ["ssl=on", f"ssl_cert_file={own.cert}", f"ssl_key_file={own.key}"]
        return _start(self.case, port, self.program("postgres"), "-D", self.data,
                      *(f"--{setting}" for setting in settings), **self.home.options)


def mariadb(case, *args, tls=False):
    """With MariaDB's own tables, and a root that has no password on the socket case.tmp/sock.

    The test must be root in a namespace of its own. The server gets no DNS there, since it counts
    a client's errors only once the lookup of its name has had a final answer.
    """
    port = case.free_port()
    case.file("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
    without_dns = ["unshare", "--mount", "sh", "-c",
                   'mount --bind nsswitch.conf /etc/nsswitch.conf && exec "$@"', "sh"]
    common = ["--no-defaults", f"--datadir={case.tmp}/mariadb", f"--tmpdir={case.tmp}",
              "--skip-innodb", "--default-storage-engine=Aria", "--aria-sync-log-dir=never",
              "--user=root"]
    server = need_program("mariadbd")
    run_tool(need_program("mariadb-install-db"), *common, "--skip-name-resolve", "--skip-test-db",
             "--auth-root-authentication-method=normal")
    if tls:
        args += (f"--ssl-cert={identity('server').cert}", f"--ssl-key={identity('server').key}")
    return _start(case, port, *without_dns, server, *common, f"--bind-address={LOOPBACK}",
                  f"--port={port}", f"--socket={case.tmp}/sock",
                  f"--pid-file={case.tmp}/mariadb.pid", *args)


def mariadb_sql(case, statements):
    return run_tool(need_program("mariadb"), "--no-defaults", f"--socket={case.tmp}/sock",
                    "--user=root", "--skip-column-names", "--execute", statements)


def _kill_at_end(case, service):
    """For a server that takes seconds over an orderly shutdown."""
    case.addCleanup(lambda: service.process.running() and service.process.signal(signal.SIGKILL))
    return service


def mongodb(case, *args):
    port = case.free_port()
    (case.tmp / "mongodb").mkdir()
    return _kill_at_end(case, _start(
        case, port, "mongod", "--dbpath", "mongodb", "--bind_ip", LOOPBACK, "--port", port,
        "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", *args))


def rabbitmq(case):
    """With a port mapper of its own, since the one that Erlang would start outlives the test."""
    port = case.free_port(3)
    server = _packaged("rabbitmq/bin/rabbitmq-server")
    _start(case, port + 1, "epmd", "-address", LOOPBACK, "-port", port + 1)
    loopback = "{" + LOOPBACK.replace(".", ",") + "}"
    settings = {
        "NODENAME": "test@localhost", "NODE_IP_ADDRESS": LOOPBACK, "NODE_PORT": port,
        "DIST_PORT": port + 2, "LOGS": "-",
        "SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd "
                                      f"false -kernel inet_dist_use_interface {loopback}",
        **{name: case.tmp / name.lower() for name in (
            "MNESIA_BASE", "LOG_BASE", "CONF_ENV_FILE", "CONFIG_FILE", "ADVANCED_CONFIG_FILE",
            "ENABLED_PLUGINS_FILE")}}
    env = {"HOME": case.tmp, "ERL_EPMD_PORT": port + 1, "ERL_EPMD_ADDRESS": LOOPBACK,
           "RUNNING_UNDER_SYSTEMD": "true",  # has the script become the server
           **{f"RABBITMQ_{name}": value for name, value in settings.items()}}
    return _kill_at_end(case, _start(case, port, server, env=env))


def dovecot(case):
    """IMAP with STARTTLS at the port, and at the next three IMAPS, POP3 with STLS, and POP3S."""
    port = case.free_port(4)
    home = Home(case, "dovecot")
    own = home.credentials()

    def login(name, first):
        return (f"service {name}-login {{\n chroot =\n"
                f"inet_listener {name} {{\n port = {first}\n}}\n"
                f"inet_listener {name}s {{\n port = {first + 1}\n}}\n}}\n")

    config = case.file("dovecot.conf", f"""
        base_dir = {home.path}/run
        state_dir = {home.path}/state
        log_path = {home.path}/log
        listen = {LOOPBACK}
        protocols = imap pop3
        default_login_user = {home.user.pw_name}
        default_internal_user = {home.user.pw_name}
        default_internal_group = {grp.getgrgid(home.user.pw_gid).gr_name}
        ssl_cert = <{own.cert}
        ssl_key = <{own.key}
        passdb {{
            driver = passwd-file
            args = /dev/null
        }}
        service anvil {{
            chroot =
        }}
        {login("imap", port)}
        {login("pop3", port + 2)}
    """)
    server = _kill_at_end(case, _start(case, port, "dovecot", "-F", "-c", config, **home.options))
    server.process.wait_for(lambda: all(map(accepts, range(port, port + 4))), "all listeners")
    return server


def smtp(case, tls=False):
    port = case.free_port()
    offer = ["--tlscert", identity("server").cert, "--tlskey", identity("server").key]
    # It would look its own name up for every greeting.
    code = "import socket, aiosmtpd.main as m; socket.getfqdn = lambda: 'mail.test'; m.main()"
    return _start(case, port, _python_with("aiosmtpd"), "-c", code, "-n", "-l",
                  f"{LOOPBACK}:{port}", *(offer if tls else []))


def ftp(case, tls=False):
    port = case.free_port()
    return _start(case, port, _python_with("pyftpdlib", "OpenSSL"), "-c", FTP_SERVER, LOOPBACK,
                  port, *(identity("server")[:2] if tls else []))


def sshd(case):
    """One that nobody can log in to."""
    port = case.free_port()
    home = Home(case, "sshd")
    key = home.path / "key"
    case.assert_status(case.spawn(need_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f",
                                  key, **home.options), 0)
    return _start(case, port, "sshd", "-Def", os.devnull, "-h", key, "-o", "PidFile=none", "-o",
                  "DenyUsers=*", "-o", f"ListenAddress={LOOPBACK}:{port}", **home.options)
