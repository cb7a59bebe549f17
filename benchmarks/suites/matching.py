"""Matching, and distance to the closest record."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sdmetrics.single_table.privacy.dcr_utils import calculate_dcr

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, seconds, timed
from benchmarks.tables import patients

SDMETRICS_SAMPLE = 1000  # synthetic rows: one of its chunks, and it takes the same time for each


def large_problems(size=10_000, rows=500_000):
    pool, cases, shifted = patients(rows, 0), patients(size, 1, 0.5), patients(size, 1, 2)
    yield "optimal", cases, pool, {}
    yield "greedy", cases, pool, {"method": "greedy"}
    yield "with replacement", cases, pool, {"replace": True}
    yield "optimal, k = 5", cases, pool, {"k": 5}
    yield "optimal, same sex, age within 2", cases, pool, {"exact": "sex", "caliper": {"age": 2}}
    rng = np.random.default_rng(2)
    clinics = [table.assign(clinic=rng.integers(0, 50_000, len(table))) for table in (cases, pool)]
    yield "optimal, 50,000 exact strata", *clinics, {"exact": "clinic"}
    yield "optimal, 20 distinct cases", cases[:20].sample(size, replace=True, random_state=0), pool, {}
    yield "optimal, categories only", cases[["sex", "smoker", "region"]], pool, {}
    yield "optimal, cases 2 SD away", shifted, pool, {}
    yield "optimal, cases 1.5 SD away on two numbers alone", patients(size, 1, 1.5)[["age", "bmi"]], pool, {}
    yield "optimal, a pool of only 10,000", patients(size, 1), pool[:size], {}


def large_matchings():
    nk.match(patients(300, 1, 3), patients(400, 0))  # loads the kernels
    nk.match(patients(1000, 1), patients(10_000, 0))
    for name, cases, pool, options in large_problems():
        work = partial(nk.match, cases, pool, **options)
        time, result = timed(work, most=1)
        tracemalloc.start()  # the process's size would hide memory that an earlier problem has freed
        work()
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {
            "10,000 cases against 500,000 rows": name,
            "time": seconds(time),
            "peak memory": f"{memory / 1e6:,.0f} MB",
            "pairs": f"{len(result.pairs):,}",
        }


def beside_dense(name, cases, pool):
    """The peer gets its matrix from nearkin, the quickest way there is. Only nearkin works out the balance."""

    def dense():
        matrix = nk.Gower().fit(pd.concat([cases, pool])).pairwise(cases, pool)
        return matrix[linear_sum_assignment(matrix)].sum()

    ours, result = timed(lambda: nk.match(cases, pool))
    theirs, total = timed(dense)
    np.testing.assert_allclose(result.pairs.distance.sum(), total, rtol=1e-9)
    return race(f"optimal match, {name}, {len(cases):,} x {len(pool):,}", ours, {"SciPy, dense": theirs})


def beside_sdmetrics(name, table):
    """Half the rows stand in for synthetic ones. The two treat missing values differently, so these have none."""
    table = table.dropna().sample(frac=1, random_state=0)
    numeric = table.select_dtypes("number").columns
    table = table.astype({column: object for column in table if column not in numeric})
    synthetic, real = table[: len(table) // 2], table[len(table) // 2 :]
    metadata = {
        "columns": {column: {"sdtype": "numerical" if column in numeric else "categorical"} for column in table}
    }
    sample = synthetic[:SDMETRICS_SAMPLE]
    ours, result = timed(lambda: nk.closest_records(synthetic, real))
    theirs, distances = timed(lambda: calculate_dcr(sample, real, metadata), most=1)
    np.testing.assert_allclose(result.records.distance[: len(sample)], distances, atol=1e-12)
    peer = "SDMetrics" + f", scaled from {len(sample):,} rows" * (len(sample) < len(synthetic))
    work = f"closest records, {name}, {len(synthetic):,} x {len(real):,}"
    return race(work, ours, {peer: theirs * len(synthetic) / len(sample)}, target=100)


def on_one_score():
    for size in 1000, 4000, 16_000, 64_000:
        rng = np.random.default_rng(0)
        cases, pool = rng.beta(4, 3, (size, 1)), rng.beta(2, 5, (3 * size, 1))
        yield {
            "optimal on one score": f"{size:,} x {3 * size:,}",
            "time": seconds(timed(partial(nk.match, cases, pool), most=3)[0]),
        }


def run():
    yield from large_matchings()
    yield from on_one_score()
    adult, income = tables.adult(), tables.mixed("adult")[1]
    rich = income == income.value_counts().idxmin()
    yield beside_dense("patients", patients(200, 1, 0.5), patients(2000, 0))
    yield beside_dense("patients", patients(2000, 1, 0.5), patients(50_000, 0))
    yield beside_dense("patients", patients(4000, 1, 0.5), patients(5000, 0))
    yield beside_dense("adult by income", adult[rich][:4000], adult[~rich][:16_000])
    yield beside_sdmetrics("credit_g", tables.mixed("credit_g")[0])
    yield beside_sdmetrics("adult", adult)
    yield beside_sdmetrics("diamonds", tables.diamonds())
