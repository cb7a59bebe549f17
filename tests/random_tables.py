"""Seeded random tables with missing values, ties and duplicates, and every distance beside its reference."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import reference

import nearkin as nk

LEVELS = ["none", "low", "mid", "high", "top"]
NUMBERS = ["smooth", "coarse", "skewed", "constant", "ordinal", "logratio", "ordratio"]
CATEGORIES = ["binary", "few", "many", "asymmetric"]


FRUIT = ["apple", "fig", "kiwi", "lime", "mango", "pear", "plum", "yuzu"]
KINDS = {
    "hour": nk.Cyclic(24),
    "place": nk.Location("lat", "lon"),
    "pulse": nk.Interval("low", "high"),
    "fruit": "set",
    "name": "text",
}


def compound_table(seed, rows, missing_share=0.0):
    """Return a table with a column of each of the `KINDS`, a number and a category."""
    rng = np.random.default_rng(seed)
    low, syllables = rng.integers(40, 90, rows), ["an", "bel", "cor", "da", "el", "fin", "gu", "ho", "is", "jo", "ka"]
    table = {
        "hour": rng.integers(96, size=rows) / 4,
        "lat": rng.uniform(-80, 80, rows).round(1),
        "lon": rng.uniform(-180, 180, rows).round(1),
        "low": low,
        "high": low + rng.integers(30, size=rows),
        "fruit": [";".join(rng.permutation(FRUIT)[: rng.integers(1, 5)]) for _ in range(rows)],
        "name": ["".join(rng.choice(syllables, rng.integers(2, 6))) for _ in range(rows)],
        "age": rng.integers(18, 90, rows),
        "sex": rng.choice(["f", "m"], rows),
    }
    return pd.DataFrame(table).mask(rng.random((rows, len(table))) < missing_share)


def random_column(rng, shape, rows):
    """Return the values and the kind of a column."""
    values, kind = {
        "smooth": lambda: (rng.normal(size=rows), "quantitative"),
        "coarse": lambda: (rng.integers(-3, 9, rows) / 2, "quantitative"),
        "skewed": lambda: (np.round(rng.lognormal(0, 2, rows)) * (rng.random(rows) < 0.4), "quantitative"),
        "constant": lambda: (np.full(rows, 7), "quantitative"),
        "ordinal": lambda: (rng.choice(LEVELS, rows, p=[0.02, 0.4, 0.03, 0.35, 0.2]), LEVELS),
        "logratio": lambda: (2.0 ** rng.integers(-3, 6, rows), "logratio"),
        "ordratio": lambda: (rng.integers(0, 12, rows) ** 2, "ordratio"),
        "binary": lambda: (rng.random(rows) < 0.3, "nominal"),
        "few": lambda: (rng.choice(list("abcd"), rows, p=[0.6, 0.25, 0.1, 0.05]), "nominal"),
        "many": lambda: (rng.integers(0, 40, rows), "nominal"),
        "asymmetric": lambda: ((rng.random(rows) < 0.3).astype(int), "asymmetric"),
    }[shape]()
    return values.tolist(), kind


@dataclass
class Case:
    """A distance, its reference, and the tables that it takes."""

    make: object
    term: object
    p: float | None = None
    options: dict = field(default_factory=dict)
    shapes: tuple = (*NUMBERS, *CATEGORIES)
    takes_missing: bool = True

    def sample(self, seed, rows, queries, width, missing_share):
        """Return fitted rows with their classes, queries, and the distance's `kinds` and `weights`."""
        rng = np.random.default_rng(seed)
        copies = np.where(
            rng.random(rows + queries) < 0.15, rng.integers(0, rows, rows + queries), range(rows + queries)
        )
        fitted, asked, kinds = {}, {}, {}
        for at, shape in enumerate(rng.choice(self.shapes, width)):
            name = f"{shape}{at}"
            values, kinds[name] = random_column(rng, shape, rows + queries)
            missing = rng.random(len(values)) < missing_share * rng.choice([0, 1, 2]) * self.takes_missing
            missing[0] = False
            values = [None if missing[i] else values[i] for i in [0, *copies[1:]]]
            fitted[name], asked[name] = values[:rows], values[rows:]
        weights = {name: rng.choice([0, 0.3, 1, 2.5]) for name in list(kinds)[1:]} if seed % 2 else None
        return fitted, rng.integers(0, 2 + seed % 3, rows).tolist(), asked, {"kinds": kinds, "weights": weights}

    def expected(self, fitted, classes, queries, settings):
        return reference.matrix(self.term, fitted, queries, p=self.p, classes=classes, **settings, **self.options)


POWERS = [0.3, 0.5, 1, 2, 3, math.inf]
CASES = {
    **{
        f"gower-{form}": Case(partial(nk.Gower, ordinal=form), reference.gower, options={"ordinal": form})
        for form in ("codes", "rank", "podani")
    },
    "estabrook-rogers": Case(nk.EstabrookRogers, reference.estabrook_rogers),
    "estabrook-rogers-paper": Case(
        partial(nk.EstabrookRogers, step=1, reach="paper"), reference.estabrook_rogers, options={"paper": True}
    ),
    **{f"heom-{p}": Case(partial(nk.HEOM, p), reference.heom, p) for p in POWERS},
    **{f"hvdm-{norm}": Case(partial(nk.HVDM, norm), reference.hvdm, 2, {"norm": norm}) for norm in (1, 2, 3)},
    **{form: Case(getattr(nk, form.upper()), reference.vdm, 2, {"form": form}) for form in ("dvdm", "ivdm", "wvdm")},
    "ichino-yaguchi": Case(nk.IchinoYaguchi, reference.ichino_yaguchi, 2),
    "coded-euclidean": Case(
        nk.CodedEuclidean,
        reference.coded_euclidean,
        2,
        shapes=(*NUMBERS, "many", "binary", "asymmetric"),
        takes_missing=False,
    ),
    **{
        f"minkowski-{p}": Case(partial(nk.Minkowski, p), reference.minkowski, p, shapes=NUMBERS, takes_missing=False)
        for p in [*POWERS, 10]
    },
}
