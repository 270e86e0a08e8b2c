"""aerelay under limits and in namespaces."""

import shutil
import subprocess

from .build import AERELAY, need


def start_with_ulimit(case, limit, *args):
    """Start `aerelay -l 127.0.0.1:0 ARGS` after `ulimit LIMIT`."""
    return case.start_in_shell(f'ulimit {limit} && exec "$@"', "-l", "127.0.0.1:0", *args)


def start_unshared(case, namespaces, *args, **options):
    """Start aerelay in the new namespaces that these options of unshare(1) name, or skip."""
    command = ["unshare", "--user", "--map-root-user", *namespaces]
    need(shutil.which("unshare")
         and subprocess.run([*command, "true"], capture_output=True).returncode == 0,
         "needs user namespaces")
    return case.spawn(*command, AERELAY, *args, **options)
