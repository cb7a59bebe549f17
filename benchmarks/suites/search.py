"""Every row's 10 nearest in mixed tables, from the data frame to the result"""

import statistics
from functools import partial

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, seconds, timed, verdict
from benchmarks.search_peers import one_hot, time_peers

NORMS = {"gower": 1, "heom": 2}


def search(table, metric, k=10, y=None):
    return nk.NearestNeighbors(k, metric=metric).fit(table, y).kneighbors()[0]


def against_peers(name, table, target):
    """Yield a result and a ratio for Gower and HEOM. The quickest peer under either norm counts for both."""
    ours, peers = {}, {}
    for metric, p in NORMS.items():
        ours[metric], distances = timed(partial(search, table, metric))
        farthest = distances[:, -1] * (table.shape[1] if metric == "gower" else 1)
        peers |= {f"{peer}, L{p}": t for peer, t in time_peers(partial(one_hot, table, p), p, farthest).items()}
    for metric, time in ours.items():
        yield (
            race(f"{name} ({len(table):,} x {table.shape[1]}), {metric}", time, peers, target),
            min(peers.values()) / time,
        )


def run():
    tuned = {"adult": tables.adult(), "diamonds": tables.diamonds(), "flights": tables.flights()}
    tuned = {name: table.dropna() for name, table in tuned.items()}
    search(tuned["adult"], "gower")
    ratios = []
    for name, table in (tuned | tables.more_real_tables()).items():
        for result, ratio in against_peers(name, table, 10):
            ratios.append(ratio)
            yield result
    yield from (result for result, _ in against_peers("uniform", tables.uniform(50_000, 10, 10), 12))

    unprofiled = []
    for name, table in tables.unprofiled_tables().items():
        for result, ratio in against_peers(name, table, 15):
            unprofiled.append(ratio)
            yield result

    for which, some, target in [("profiled tables", ratios, 40), ("unprofiled tables", unprofiled, 45)]:
        mean = statistics.geometric_mean(some)
        yield {"geometric mean": which, "ratio": f"{mean:.1f}x", "target": verdict(mean, at_least=target)}

    narrow = tables.more_real_tables()["CPSSW8"]
    fitting, fitted = timed(partial(nk.NearestNeighbors(10).fit, narrow))
    searching = {f"search, k = {k}": seconds(timed(partial(fitted.kneighbors, None, k))[0]) for k in (1, 10)}
    yield {"where the time goes": "CPSSW8, gower", "fit": seconds(fitting), **searching}

    for name, table in tuned.items():
        for metric in NORMS:
            complete, incomplete = (
                timed(partial(search, t, metric))[0] for t in (table, tables.with_missing(table, 0.05))
            )
            yield {
                "5% of the cells missing": f"{name}, {metric}",
                "nearkin": seconds(incomplete),
                "beside complete rows": f"{incomplete / complete:.1f}x",
                "target": verdict(incomplete / complete, at_most=4),
            }
