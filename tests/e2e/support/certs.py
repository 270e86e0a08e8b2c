"""Test certificates, made with the openssl command once per run.

    ca, other_ca     two unrelated authorities
    server, server2  from ca, for localhost, server.test, 127.0.0.1 and ::1; valid for 30 days
    expired          the same, but it expired in 2021
    wrong_name       from ca, for wrong.test only
    client           from ca
    other_server, other_client   like server and client, from other_ca
"""

import collections
import hashlib
import ssl

from .build import need_program, once_per_run, run_tool

Identity = collections.namedtuple("Identity", "cert key pin")

LOCAL_NAMES = "DNS:localhost,DNS:server.test,IP:127.0.0.1,IP:::1"
CURRENT = ("-days", "30")
EXPIRED = ("-startdate", "20200101000000Z", "-enddate", "20210101000000Z")
LEAVES = [("server", "ca", LOCAL_NAMES, CURRENT),
          ("server2", "ca", LOCAL_NAMES, CURRENT),
          ("expired", "ca", LOCAL_NAMES, EXPIRED),
          ("wrong_name", "ca", "DNS:wrong.test", CURRENT),
          ("client", "ca", "DNS:client.test", CURRENT),
          ("other_server", "other_ca", LOCAL_NAMES, CURRENT),
          ("other_client", "other_ca", "DNS:client.test", CURRENT)]
CONFIG = """
[req]
distinguished_name = policy
[policy]
commonName = supplied
[ca]
default_ca = signing
[signing]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
policy = policy
copy_extensions = copy
x509_extensions = leaf
[leaf]
basicConstraints = CA:FALSE
authorityKeyIdentifier = keyid
[authority]
basicConstraints = critical,CA:TRUE
keyUsage = critical,keyCertSign
subjectKeyIdentifier = hash
"""


def _make_all(directory):
    def openssl(command, *args):
        run_tool(need_program("openssl"), command, "-config", "openssl.cnf", *args, cwd=directory)

    def request(name, *args):
        openssl("req", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                "-subj", f"/CN={name}", "-keyout", f"{name}.key", *args)

    (directory / "openssl.cnf").write_text(CONFIG)
    (directory / "index").write_text("")
    for name in "ca", "other_ca":
        request(name, "-x509", "-days", "3650", "-extensions", "authority", "-out", f"{name}.pem")
    for name, issuer, names, validity in LEAVES:
        request(name, "-addext", f"subjectAltName={names}", "-out", "request")
        openssl("ca", "-batch", "-notext", "-cert", f"{issuer}.pem", "-keyfile", f"{issuer}.key",
                "-in", "request", "-out", f"{name}.pem", *validity)


def identity(name):
    """The paths of a certificate and its key, which tests must not change, and its --pin."""
    directory = once_per_run("certs", _make_all)
    cert = directory / f"{name}.pem"
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(cert.read_text())).hexdigest()
    return Identity(cert, directory / f"{name}.key", f"sha256:{digest}")
