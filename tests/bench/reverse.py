"""A reverse tunnel with both of its ends on one core: aerelay's tunnel:// and ssh -R."""

import os
import subprocess

from contenders import DEFAULT, OURS, TUNED, Address, Job, enter
from network import LOOPBACK
from workloads import TUNNEL_PORT, relay, running, timed_burst

HUB = Address(LOOPBACK, TUNNEL_PORT)
# OpenSSH runs as a made-up user with a passwd file of its own, and needs no account.
AS_TESTER = 'cd "$0" && mount --bind passwd /etc/passwd && exec unshare --map-user=4242 "$@"'


def reversed_through(workload, **options):
    """The hub's job starts first, and has no target. The agent's is ready once clients can come."""
    def measure(stage, contender, seconds):
        whole, = relay(stage)
        with running(stage, contender, [whole, Job(HUB)], workload,
                     {"backend": whole.target, **options}) as (pids, load):
            return timed_burst(pids, load, seconds, {stage.relay_core})
    return measure


def aerelay(stage, job):
    if job.target:
        ends = ["-l", f"tunnel://{HUB}", "relay", job.target]
    else:
        stage.write("tunnel.key", os.urandom(32).hex())
        ends = ["-l", relay(stage)[0].listen, "relay", f"tunnel://{HUB}"]
    return [stage.aerelay, "--psk", stage.scratch / "tunnel.key", *ends]


def as_tester(stage, *words):
    stage.write("passwd", f"tester:x:4242:4242::{stage.scratch}:/bin/sh\n")
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", AS_TESTER, stage.scratch,
            *words]


def sshd(stage):
    for name in "ssh-host", "ssh-user":
        if not (stage.scratch / name).exists():
            subprocess.run(as_tester(stage, "ssh-keygen", "-qt", "ed25519", "-N", "", "-f", name),
                           check=True)
    stage.write("known_hosts", "bench " + (stage.scratch / "ssh-host.pub").read_text())
    return as_tester(stage, "sh", "-c", 'exec "$(command -v sshd)" -Def "$0"',
                     stage.write("sshd_config", f"""
        ListenAddress {HUB}
        HostKey {stage.scratch}/ssh-host
        AuthorizedKeysFile {stage.scratch}/ssh-user.pub
        AuthenticationMethods publickey
        GatewayPorts clientspecified
        MaxSessions 0
        PidFile none
        StrictModes no\n"""))


def ssh(stage, job, settings=()):
    if not job.target:
        return sshd(stage)
    settings += ("BatchMode=yes", "HostKeyAlias=bench", "UserKnownHostsFile=known_hosts",
                 "IdentitiesOnly=yes", "IdentityAgent=none", "ExitOnForwardFailure=yes")
    return as_tester(stage, "ssh", "-F", "none", "-i", "ssh-user", "-N", "-p", HUB.port,
                     *(f"-o{setting}" for setting in settings), "-R", f"{job.listen}:{job.target}",
                     HUB.host)


REVERSE_TUNNELS = (enter("aerelay", OURS, None, aerelay) + enter("ssh", DEFAULT, "sshd", ssh)
                   + enter("ssh-aes-gcm", TUNED, "sshd", ssh,
                           settings=("Ciphers=aes128-gcm@openssh.com",)))
