"""The drop-in for the package `gower`."""

import gower
import numpy as np

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, timed


def as_gower_takes(table, rows):
    """Without missing values, which it gets wrong, and with text as objects, as it fails on other types."""
    table = table.dropna().sample(rows, random_state=0)
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), object))


def matrix(name, table, target=2):
    ours, found = timed(lambda: nk.gower_matrix(table))
    theirs, expected = timed(lambda: gower.gower_matrix(table))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    return race(f"gower_matrix, {name}, {len(table):,} rows", ours, {"gower": theirs}, target)


def topn(name, table):
    ours, found = timed(lambda: nk.gower_topn(table[:1], table))
    theirs, expected = timed(lambda: gower.gower_topn(table[:1], table))
    np.testing.assert_allclose(found["values"], expected["values"], atol=1e-6)
    return race(f"gower_topn, {name}, {len(table):,} rows", ours, {"gower": theirs})


def run():
    nk.gower_matrix(tables.uniform(10, 2))  # loads the package and its kernels
    yield matrix("adult", as_gower_takes(tables.adult(), 100))
    yield matrix("adult", as_gower_takes(tables.adult(), 5000), target=200)
    yield matrix("diamonds", as_gower_takes(tables.diamonds(), 5000), target=200)
    yield matrix("10 numbers in an array", tables.uniform(5000, 10).to_numpy())
    yield topn("adult", as_gower_takes(tables.adult(), 1000))
    yield topn("diamonds", as_gower_takes(tables.diamonds(), 50_000))
