"""Filtered search: the 10 nearest of 200,000 rows for 20,000 queries, and the life of an index"""

import tempfile
import time
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import seconds, timed, verdict
from benchmarks.search_peers import one_hot

ROWS, QUERIES, K = 200_000, 20_000, 10
_SAMPLE = 200  # queries that need an id selector of their own; their time is scaled


def flat(rows):
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index


def with_selector(index, queries, mask):
    bitmap = np.packbits(mask, bitorder="little")
    return index.search(queries, K, params=faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap)))[0]


def by_stratum(rows, queries, strata, wanted):
    found, order, asked = np.empty((len(queries), K)), np.argsort(strata), np.argsort(wanted)
    starts, firsts = (np.searchsorted(own, np.arange(strata.max() + 2)) for own in (strata[order], wanted[asked]))
    for at in np.unique(wanted):
        ids = asked[firsts[at] : firsts[at + 1]]
        found[ids] = flat(rows[order[starts[at] : starts[at + 1]]]).search(queries[ids], K)[0]
    return found


def filtered(share):
    """Yield each filter's name, our search under it, and faiss's with the share of the queries that it takes."""
    table, rng = tables.patients(ROWS + QUERIES, 0), np.random.default_rng(1)
    numbers, queries = np.split(one_hot(table, 2).astype(np.float32), [ROWS])
    strata, days, index = rng.integers(round(1 / share), size=len(table)), rng.random(len(table)), flat(numbers)
    days_asked = np.append(days[:ROWS], np.full(QUERIES, share))
    table, mask = table.assign(site=strata, day=days, seen=days_asked), days[:ROWS] < share
    metric = nk.HEOM(kinds=dict.fromkeys(["site", "day", "seen"], "ignore")).fit(table)

    def ours(where=None, **filters):
        search = nk.NearestNeighbors(K, metric=FrozenEstimator(metric), **filters).fit(table[:ROWS])
        return search.kneighbors(table[ROWS:], where=where)[0]

    def each_its_own(masks):
        return np.vstack([with_selector(index, query[None], masks(at)) for at, query in enumerate(queries[:_SAMPLE])])

    yield "none", ours, None
    yield "exact", partial(ours, exact="site"), partial(by_stratum, numbers, queries, strata[:ROWS], strata[ROWS:])
    near = partial(each_its_own, lambda at: abs(days[:ROWS] - days[ROWS + at]) <= share / 2)
    yield "caliper", partial(ours, caliper={"day": share / 2}), near
    yield "before", partial(ours, before="seen"), lambda: with_selector(index, queries[:2000], mask)
    yield "where", partial(ours, mask), lambda: with_selector(index, queries[:2000], mask)
    if share == 0.5:
        yield "group", partial(ours, group="site"), partial(each_its_own, lambda at: strata[:ROWS] != strata[ROWS + at])


def life():
    table = tables.patients(1_002_000, 0)
    search, rows = nk.NearestNeighbors().fit(table[:1_000_000]), table[1_000_000:].to_dict("records")
    start = time.perf_counter()
    for row in rows:
        search.add(row)
    result = {"a million rows": "", "add one": seconds((time.perf_counter() - start) / len(rows))}
    result["remove one"] = seconds(timed(partial(search.remove, [7]))[0])
    result["`similar` for one"] = seconds(timed(partial(search.similar, rows[0]))[0])
    with tempfile.TemporaryDirectory() as folder:
        result["save"] = seconds(timed(partial(nk.save, search, path := Path(folder, "model.nk")), most=2)[0])
        return result | {"load": seconds(timed(partial(nk.load, path), most=2)[0])}


def run():
    for share in 0.5, 0.05, 0.002, 0.0001:
        searches = filtered(share)
        unfiltered = timed(next(searches)[1])[0]
        for name, ours, peer in searches:
            (mine, distances), (theirs, squares) = timed(ours, 1), timed(peer, 1)
            listed = ~np.isnan(distances[: len(squares)])
            assert np.isclose(distances[: len(squares)][listed] ** 2, squares[listed], atol=1e-4).all()
            theirs *= QUERIES / len(squares)
            yield {
                "filter": f"{name}, 1 in {1 / share:,.0f}",
                "nearkin": seconds(mine),
                "beside no filter": f"{mine / unfiltered:.1f}x {verdict(mine / unfiltered, at_most=3)}",
                "beside faiss": f"{theirs / mine:,.1f}x {verdict(theirs / mine, at_least=10)}",
            }
    yield life()
