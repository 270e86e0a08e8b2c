"""Certificates with the names, keys and dates that a test chooses."""

import collections
import itertools
import time

from .build import need_program, run_tool
from .certs import CONFIG, LOCAL_NAMES

MINUTE, HOUR, DAY = 60, 3600, 86400

Certificate = collections.namedtuple("Certificate", "cert key name date")


def _date(moment, form):
    return time.strftime(form, time.gmtime(moment))


class Pki:
    """Makes files in the test's directory. `starts` and `lasts` are seconds from now.

    A Certificate serves as an Identity; its .date is its expiry as aerelay prints it.
    """

    def __init__(self, case):
        self._directory = case.tmp / "pki"
        self._directory.mkdir()
        (self._directory / "index").write_text("")
        self._numbers = itertools.count()

    def _new_path(self, suffix):
        return self._directory / f"{next(self._numbers)}.{suffix}"

    def _openssl(self, *args):
        return run_tool(need_program("openssl"), *args, cwd=self._directory)

    def _issue(self, name, issuer, request_options, signing_options, key=None, starts=-DAY,
               lasts=90 * DAY, strings="utf8only"):
        (self._directory / "config").write_text(
            CONFIG.replace("[req]", f"[req]\nstring_mask = {strings}"))
        cert, now = self._new_path("pem"), time.time()
        key_options = ["-key", key]
        if key is None:
            key = self._new_path("key")
            key_options = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key]
        self._openssl("req", "-config", "config", "-new", "-nodes", "-utf8", "-subj", f"/CN={name}",
                      *key_options, *request_options, "-out", "request")
        signer = ["-cert", issuer.cert] if issuer else ["-selfsign"]
        self._openssl("ca", "-config", "config", "-batch", "-notext", *signer, *signing_options,
                      "-keyfile", issuer.key if issuer else key, "-in", "request", "-out", cert,
                      "-startdate", _date(now + starts, "%Y%m%d%H%M%SZ"),
                      "-enddate", _date(now + lasts, "%Y%m%d%H%M%SZ"))
        return Certificate(cert, key, name, _date(now + lasts, "%Y-%m-%d %H:%M:%S UTC"))

    def authority(self, name, issuer=None, **options):
        """A root or an intermediate. `key` is an existing one, `strings` a string_mask."""
        return self._issue(name, issuer, [], ["-extensions", "authority"], **options)

    def leaf(self, issuer, *sent, **options):
        """For this machine's names. Its file goes on with the certificates `sent`."""
        leaf = self._issue("leaf", issuer, ["-addext", f"subjectAltName={LOCAL_NAMES}"], [],
                           **options)
        return leaf._replace(cert=self.bundle(leaf, *sent))

    def with_trust(self, certificate, *settings):
        """As a TRUSTED CERTIFICATE block. The settings are options of `openssl x509`."""
        cert = self._new_path("pem")
        self._openssl("x509", "-in", certificate.cert, "-trustout", *settings, "-out", cert)
        return certificate._replace(cert=cert)

    def bundle(self, *parts):
        """The path of a file of these certificates and bytes."""
        path = self._new_path("pem")
        path.write_bytes(b"".join(part if isinstance(part, bytes) else part.cert.read_bytes()
                                  for part in parts))
        return path

    def hashed_directory(self, *certificates):
        directory = self._new_path("certs")
        directory.mkdir()
        for certificate in certificates:
            stem = self._openssl("x509", "-in", certificate.cert, "-noout", "-hash").strip()
            number = len(list(directory.glob(f"{stem}.*")))
            (directory / f"{stem}.{number}").symlink_to(certificate.cert)
        return directory
