"""One row, small tables, growth with the rows, and start-up"""

import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import peak_memory, race, seconds, timed, verdict
from benchmarks.search_peers import one_hot
from benchmarks.suites.search import search


def each_row(kneighbors, rows):
    return timed(lambda: [kneighbors(row) for row in rows], 1)[0] / len(rows)


def one_row(name, table):
    encoded, picks = one_hot(table, 2), range(0, len(table), 1000)
    theirs = each_row(NearestNeighbors(n_neighbors=10).fit(encoded).kneighbors, [encoded[at : at + 1] for at in picks])
    for library, frame in [("pandas", table), ("Polars", pl.from_pandas(table))]:
        ours = each_row(nk.NearestNeighbors(10).fit(frame).kneighbors, [frame[at : at + 1] for at in picks])
        yield race(f"one row of a {library} frame against 100,000 of {name}", ours, {"scikit-learn, encoded": theirs})


def small_peer(table):
    numbers = MinMaxScaler(), make_column_selector(dtype_include="number")
    encoded = make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=False)).fit_transform(table)
    return NearestNeighbors(n_neighbors=10).fit(encoded).kneighbors()


def cost(rows):
    """Return the seconds, and the bytes beyond the table, of a search in that many flights."""
    table = tables.flights().dropna().sample(rows, random_state=0)
    tracemalloc.start()  # a small search would hide in memory that the process has already
    search(table, "gower")
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return timed(partial(search, table, "gower"))[0], memory


def a_million():
    """Return the seconds, and the bytes beyond the table and the result, for a million jittered flights."""
    table = pd.concat([tables.flights()] * 3, ignore_index=True)[:1_000_000]
    table["dep_delay"] += np.random.default_rng(0).normal(0, 5, len(table))
    search(table[:2000], "gower")
    memory, (time, _) = peak_memory(partial(timed, partial(search, table, "gower"), most=1))
    return time, memory - 16 * 10 * len(table)


def afresh(work):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work).result()


def limit(what, value, shown, at_most, unit):
    return {"what": what, "measured": shown, "target": verdict(value, at_most=at_most, unit=unit)}


def run():
    flights = tables.flights().dropna()
    yield from one_row("flights", flights[:100_000])
    yield from one_row("uniform", tables.uniform(100_000, 10, 10))
    small = tables.adult().dropna()[:200]
    ours, theirs = (timed(work, most=50)[0] for work in (partial(search, small, "heom"), partial(small_peer, small)))
    yield race("fit and search, 200 rows of adult", ours, {"scikit-learn": theirs}, 1)

    (time, memory), (more_time, more_memory) = (cost(rows) for rows in (32_000, 320_000))
    yield limit("time for 10 times the flights", more_time / time, f"{more_time / time:.1f}x", 25, "x")
    yield limit("memory for 10 times the flights", more_memory / memory, f"{more_memory / memory:.1f}x", 11, "x")
    time, memory = afresh(a_million)
    yield limit(
        f"working memory for a million flights ({seconds(time)})", memory / 1e9, f"{memory / 1e9:.2f} GB", 1, " GB"
    )
