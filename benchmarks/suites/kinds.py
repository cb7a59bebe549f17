"""Every row's 5 nearest among 100,000, with a cycle, a location, an interval, a set or a text"""

from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, seconds, timed, verdict
from benchmarks.people import made_up_people

ROWS = 100_000


def search(table, kinds=None):
    return nk.NearestNeighbors(metric=nk.Gower(kinds=kinds)).fit(table).kneighbors()[0]


def with_ball_tree(places):
    return (
        NearestNeighbors(algorithm="ball_tree", metric="haversine", n_jobs=-1).fit(np.radians(places)).kneighbors()[0]
    )


def run():
    rng, people = np.random.default_rng(0), made_up_people(ROWS)
    a, b = rng.random((2, ROWS))
    places = {"lat": np.degrees(np.arcsin(2 * a - 1)), "lon": 360 * b - 180}
    labels, shares = np.array([f"label{at}" for at in range(20)]), 0.5 / np.arange(1, 21) ** 0.7
    columns = {
        "cyclic": ({"hour": 24 * a}, {"hour": nk.Cyclic(24)}),
        "location": (places, None),
        "interval": ({"low": a, "high": a + b / 3}, {"range": nk.Interval("low", "high")}),
        "set": ({"tags": [";".join(labels[row]) or "other" for row in rng.random((ROWS, 20)) < shares]}, None),
        "text": ({"name": people.given_name.fillna("") + " " + people.surname.fillna("")}, {"name": "text"}),
    }
    for name, table in {"patients": tables.patients(ROWS, 0), "flights": tables.flights().dropna()[:ROWS]}.items():
        plain = timed(partial(search, (table := table.reset_index(drop=True)).assign(a=a, b=b)))[0]
        for kind, (added, kinds) in columns.items():
            time = timed(partial(search, table.assign(**added), kinds))[0]
            yield {
                "table and column": f"{name}, {kind}",
                "nearkin": seconds(time),
                "beside two numbers": f"{time / plain:.1f}x",
                "target": verdict(time / plain, at_most=10 if kind == "text" else 3),
            }
    ours, shares = timed(partial(search, places))
    theirs, angles = timed(partial(with_ball_tree, np.column_stack(list(places.values()))), most=1)
    np.testing.assert_allclose(shares * np.pi, angles, rtol=1e-3)
    yield race("locations alone", ours, {"scikit-learn's ball tree": theirs}, 5)
