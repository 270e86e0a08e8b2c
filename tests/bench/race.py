"""Runs one row: its contenders in turn, round after round."""

import dataclasses
import shutil
import subprocess

from contenders import DEFAULT, TUNED
from processes import Failure, deadline
from standings import Standings

GRACE_SECONDS = 15
HOPELESS = 0.8
LEAST_ROUNDS = 3


def is_hopeless(standings, contender):
    """Far behind the best of its kind and named by no target: more rounds would change nothing."""
    named = any(target.who == contender.name for target in standings.row.targets)
    rounds = len(standings.entries[contender.name]["samples"])
    if named or contender.kind not in (DEFAULT, TUNED) or rounds < LEAST_ROUNDS:
        return False
    return standings.ratio(contender.kind, name=contender.name) < HOPELESS


def run_round(stage, row, contender, seconds, entry):
    try:
        if contender.program and not shutil.which(contender.program):
            raise Failure("not installed")
        with deadline(GRACE_SECONDS + 2 * seconds):
            entry["samples"].append(row.workload(stage, contender, seconds))
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        entry["failure"] = str(error)


def race(stage, row, contenders, seconds, rounds):
    """Returns the entries for Standings."""
    entries = {contender.name: {"samples": []} for contender in contenders}
    standings = Standings(row, entries)
    try:
        with row.network() as network:
            stage = dataclasses.replace(stage, network=network)
            for _ in range(min(rounds, row.max_rounds or rounds)):
                for contender in contenders:
                    run_round(stage, row, contender, max(seconds, row.min_seconds),
                              entries[contender.name])
                contenders = [contender for contender in contenders
                              if standings.value(contender.name) is not None
                              and not is_hopeless(standings, contender)]
    except Failure as error:
        return {name: {"samples": [], "failure": str(error)} for name in entries}
    return entries
