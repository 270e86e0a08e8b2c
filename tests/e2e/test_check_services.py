"""Checks against the real servers. One that is slow to start gets a single test."""

import signal

from support import net, network, peers, services
from support.build import has_tls, need_program, need_tls, run_tool
from support.certs import identity
from support.checks import CheckCase
from support.process import PIPE
from support.tls import trust

# MariaDB never blocks a loopback address. This one exists only in the test's own namespace.
OTHER_HOST = "192.0.2.1"


class ServiceCase(CheckCase):
    def assert_upgrades(self, url, *options):
        """The certificate is the server's, and is judged."""
        if has_tls():
            self.assert_passes(*options, "--starttls", *trust(), url)
            self.assert_passes(*options, "--min-validity", "29d", *trust(), url)
            self.assert_check_fails([*options, "--min-validity", "31d", *trust(), url], "expires")
            self.assert_check_fails([*options, "--starttls", *trust("other_ca"), url],
                                    "certificate")


class Postgres(ServiceCase):
    def assert_agrees(self, server, user, reason=None):
        url = f"postgres://{user}:secret@{server.target}/postgres"
        tool = self.spawn(services.Postgres.program("pg_isready"), "-h", net.LOOPBACK, "-p",
                          server.port, "-U", user)
        self.assert_status(tool, 1 if reason else 0)
        if reason:
            self.assert_check_fails([url], server.target, reason)
        else:
            self.assert_passes(url)

    def test_from_start_up_to_shutdown(self):
        cluster = services.Postgres(self)
        (cluster.data / "standby.signal").touch()
        server = cluster.start("hot_standby=off", tls=has_tls())
        url = f"postgresql://{server.target}"
        server.process.wait_err("entering standby mode")
        self.assert_passes(f"tcp://{server.target}")
        self.assert_agrees(server, "postgres", "the database system is")

        waiting = self.start("-z", "--wait", "forever", url)
        cluster.run("pg_ctl", "promote", "--no-wait", "-D", cluster.data)
        self.assert_status(waiting, 0)
        for user in "postgres", "app", "stranger":
            self.assert_agrees(server, user)
        self.assert_passes(f"{url}/no%20such%20database")
        server.process.wait_err('database "no such database" does not exist')
        self.assert_upgrades(url)

        session = self.spawn(cluster.program("psql"), "-XAt", "-U", "postgres", url, stdin=PIPE)
        session.write(b"select 6 * 7;\n")
        session.wait_out(b"42")
        server.process.signal(signal.SIGTERM)
        server.process.wait_err("smart shutdown")
        self.assert_agrees(server, "postgres", "shutting down")


class MariaDb(ServiceCase):
    def test_checks_never_get_their_host_blocked(self):
        network.private_loopback()
        run_tool(need_program("ip"), "address", "add", OTHER_HOST, "dev", "lo")
        server = services.mariadb(self, "--max-connect-errors=3", "--max-connections=10",
                                  "--plugin-load-add=auth_ed25519", tls=has_tls())
        url = f"mysql://{server.target}"
        source = ["-s", OTHER_HOST]
        self.assert_check_fails([*source, url], "not allowed to connect", "1130")

        # An unknown user is challenged by the method of a known one, so try each method alone.
        for method in "mysql_native_password", "ed25519":
            services.mariadb_sql(self, f"""
                DELETE FROM mysql.global_priv WHERE user != 'root' OR host != 'localhost';
                FLUSH PRIVILEGES;
                CREATE USER aerelay IDENTIFIED VIA {method} USING PASSWORD('secret')""")
            for _ in range(5):
                self.assert_passes(*source, url)
                self.assert_check_fails([*source, "--closed", url], "still open")
                if has_tls():
                    self.assert_check_fails([*source, "--min-validity", "31d", *trust(), url],
                                            "expires")
                    self.assert_check_fails([*source, "--starttls", url], "unknown issuer")
        services.mariadb_sql(self, "ALTER USER aerelay IDENTIFIED BY ''")
        self.assert_passes(*source, f"mariadb://{server.target}")
        self.assert_upgrades(url)

        for _ in range(4):
            with net.connect(server.port, source=OTHER_HOST) as abandoned:
                net.exchange(abandoned, b"")
        self.assert_check_fails([*source, url], "is blocked", "1129")

        for _ in range(12):
            self.connect(server.port).recv(1)
        self.assert_check_fails([url], "Too many connections")


class Redis(ServiceCase):
    def command(self, port, *words):
        return run_tool(need_program("redis-cli"), "-h", net.LOOPBACK, "-p", port, *words)

    def test_while_it_loads(self):
        port = peers.redis(self, "--enable-debug-command", "yes")
        self.command(port, "debug", "populate", 50000)
        self.command(port, "save")
        port = peers.redis(self, "--key-load-delay", 1000,
                           "--loading-process-events-interval-bytes", 1024)
        url = f"redis://{net.LOOPBACK}:{port}"
        self.assert_check_fails([url], "LOADING")
        waiting = self.start("-z", "--wait", "forever", url)
        self.command(port, "config", "set", "key-load-delay", 0)
        self.assert_status(waiting, 0)
        self.assertEqual(self.command(port, "dbsize"), "50000\n")

    def test_a_replica_without_its_master(self):
        port = peers.redis(self, "--replicaof", net.LOOPBACK, self.free_port(),
                           "--replica-serve-stale-data", "no")
        self.assert_check_fails([f"valkey://{net.LOOPBACK}:{port}"], "MASTERDOWN")

    def test_passwords(self):
        port = peers.redis(self, "--requirepass", "p@ss word", "--user", "app", "on", ">other",
                           "+ping")
        for login in "", ":p%40ss%20word@", "default:p%40ss%20word@", "app:other@":
            self.assert_passes(f"redis://{login}{net.LOOPBACK}:{port}/0")
        self.assert_check_fails([f"redis://:other@{net.LOOPBACK}:{port}"], "WRONGPASS")

    def test_a_password_that_the_server_quotes_is_not_printed(self):
        port = peers.redis(self, "--rename-command", "AUTH", "")
        check = self.aerelay("-z", f"redis://:hunter2@{net.LOOPBACK}:{port}")
        self.assert_fails(check, 1, "unknown command")
        self.assertNotIn("hunter2", check.err)

    def test_tls(self):
        need_tls()
        port, own = self.free_port(), identity("server")
        peers.redis(self, "--tls-port", port, "--tls-cert-file", own.cert, "--tls-key-file",
                    own.key, "--tls-auth-clients", "no")
        self.assert_passes("--wait", "20s", *trust(), f"rediss://{net.LOOPBACK}:{port}")


class Nginx(ServiceCase):
    def test_statuses_logins_and_bodies(self):
        self.file("users", "me:{PLAIN}p@ss\n")
        self.file("page", "x" * 200000 + "healthy")
        url = f"http://{net.LOOPBACK}:" + str(peers.nginx(self, directives=f"""
            location /down {{ return 503 "200 OK"; }}
            location /moved {{ return 302 /down; }}
            location /chunked {{ ssi on; ssi_types *; alias {self.tmp}/page; }}
            location /private {{
                auth_basic x; auth_basic_user_file {self.tmp}/users; alias {self.tmp}/page;
            }}"""))
        self.assert_passes(f"{url}/page", f"{url}/moved")
        self.assert_check_fails(["--expect", "200 OK", f"{url}/down"], "GET /down: 503")
        self.assert_check_fails([f"{url}/private"], "401 Unauthorized")
        self.assert_passes(url.replace("//", "//me:p%40ss@") + "/private")
        for path in "page", "chunked":
            self.assert_passes("--expect", "healthy", f"{url}/{path}")
            self.assert_check_fails(["--expect", "nginx", f"{url}/{path}"], 'expected "nginx"')

    def test_https(self):
        need_tls()
        own = identity("server")
        self.file("page", "healthy")
        url = f"https://{net.LOOPBACK}:" + str(peers.nginx(
            self, "ssl", f"ssl_certificate {own.cert}; ssl_certificate_key {own.key};"))
        self.assert_passes(*trust(), "--expect", "healthy", f"{url}/page")
        self.assert_check_fails([*trust(), f"{url}/missing"], "404 Not Found")
        self.assert_check_fails([url.replace("https", "http")], "400 Bad Request")


class Others(ServiceCase):
    def test_mongodb(self):
        server = services.mongodb(self, "--auth")
        self.assert_passes(f"mongodb://app:secret@{server.target}/db")
        self.assert_check_fails(["--expect", "no such words", f"mongodb://{server.target}"],
                                "expected")

    def test_rabbitmq(self):
        server = services.rabbitmq(self)
        self.assert_passes(f"amqp://guest:guest@{server.target}/%2f")
        self.assert_check_fails([f"http://{server.target}"], "not HTTP", "AMQP")

    def test_sshd(self):
        server = services.sshd(self)
        self.assert_passes("--expect", "OpenSSH", f"ssh://git@{server.target}")
        self.assert_check_fails([f"smtp://{server.target}"], "not SMTP", "SSH-2.0")

    def test_dovecot(self):
        port = services.dovecot(self).port
        for scheme, first in ("imap", port), ("pop3", port + 2):
            self.assert_passes(f"{scheme}://{net.LOOPBACK}:{first}")
            self.assert_upgrades(f"{scheme}://{net.LOOPBACK}:{first}")
            if has_tls():
                self.assert_passes(*trust(), f"{scheme}s://{net.LOOPBACK}:{first + 1}")

    def test_smtp(self):
        url = f"smtp://{services.smtp(self, tls=True).target}"
        self.assert_passes(url)
        self.assert_upgrades(url)
        if has_tls():
            client = self.aerelay("--starttls", *trust(), url, stdin=b"EHLO me\r\nQUIT\r\n")
            self.assertRegex(client.out, rb"(?s)^250-mail\.test\r\n.*221 ")
            self.assertNotIn(b"STARTTLS", client.out)

    def test_ftp(self):
        url = f"ftp://{services.ftp(self, tls=True).target}/pub"
        self.assert_passes(url)
        self.assert_upgrades(url)
