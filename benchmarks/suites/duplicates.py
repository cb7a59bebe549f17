"""Duplicates, with default settings: pairwise F1 where they are known, and what is found where there should be none"""

from functools import partial

import pandas as pd

import nearkin as nk
from benchmarks import people, tables
from benchmarks.harness import seconds, timed, verdict

WITHOUT = (
    "datasets::iris datasets::quakes datasets::mtcars palmerpenguins::penguins carData::TitanicSurvival AER::CPS1988 "
    "survival::flchain survival::pbcseq modeldata::credit_data modeldata::attrition modeldata::ames ISLR::College "
    "ISLR::Wage ggplot2::mpg ggplot2::diamonds ggplot2::midwest nycflights13::airports nycflights13::planes "
    "openintro::loans_full_schema openintro::mlb carData::Salaries Ecdat::Males dplyr::starwars"
)


def pair_count(*labels):
    sizes = pd.DataFrame(dict(enumerate(labels))).value_counts().to_numpy()
    return (sizes * (sizes - 1) // 2).sum()


def run():
    known = {f"FEBRL {name}": partial(people.febrl, name) for name in people.FILES}
    for name, load in (known | {"made of FEBRL's values": partial(people.with_copies, 200_000)}).items():
        table, persons = load()
        time, found = timed(partial(nk.duplicates, table), 0)
        f1 = 2 * pair_count(found.labels, persons) / (pair_count(found.labels) + pair_count(persons))
        scores = {"F1": f"{f1:.4f}", "target": verdict(f1, at_least=0.99, unit=""), "time": seconds(time)}
        yield {"table": f"{name} ({len(table):,} rows)", "threshold": found.threshold, **scores}
    clean = {name: partial(tables.from_r, *name.split("::")) for name in WITHOUT.split()}
    for name, load in ({"made-up people": partial(people.made_up_people, 50_000)} | clean).items():
        time, found = timed(partial(nk.duplicates, table := load()), 0)
        counts = {"equal rows": table.duplicated().sum(), "found": len(table) - len(found.first_rows)}
        yield {"table": f"{name} ({len(table):,} rows)", "threshold": found.threshold, **counts, "time": seconds(time)}
