"""The search in each form of the kernels"""

import os
import subprocess
import sys
from functools import partial

from benchmarks import tables
from benchmarks.harness import seconds, timed, verdict
from benchmarks.search_peers import one_hot, time_peers
from benchmarks.suites.search import NORMS, search
from nearkin.engine.runtime.forms import usable_forms

# The peers keep all the instructions that this CPU has.
FORMS = {form: {"NEARKIN_KERNELS": form} for form in reversed(usable_forms())}


def mixed_tables():
    real = {"adult": tables.adult(), "diamonds": tables.diamonds(), "flights": tables.flights()}
    real = {name: table.dropna() for name, table in real.items()} | tables.more_real_tables()
    return real | {"uniform": tables.uniform(50_000, 10, 10)}


def in_form(environment):
    """Return the time and the sum of the distances for each table, from another process."""
    printed = subprocess.check_output([sys.executable, "-m", __name__], env=os.environ | environment, text=True)
    return [tuple(map(float, line.split())) for line in printed.splitlines()]


def run():
    results = zip(*map(in_form, FORMS.values()), strict=True)
    for (name, table), forms in zip(mixed_tables().items(), results, strict=True):
        times, sums = zip(*forms, strict=True)
        assert len(set(sums)) == 1, "the forms disagree"
        peers = []
        for metric, p in NORMS.items():
            farthest = search(table, metric)[:, -1] * (table.shape[1] if metric == "gower" else 1)
            peers += time_peers(partial(one_hot, table, p), p, farthest, patience=1).values()
        yield {
            "10 nearest, Gower": name,
            "fastest peer": seconds(min(peers)),
            **{form: f"{seconds(time)} ({min(peers) / time:.1f}x)" for form, time in zip(FORMS, times, strict=True)},
            "target": verdict(min(peers) / max(times), at_least=2),
        }


if __name__ == "__main__":
    for table in mixed_tables().values():
        time, distances = timed(partial(search, table, "gower"), budget=0.5)
        print(time, distances.sum())
