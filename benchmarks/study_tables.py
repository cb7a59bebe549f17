"""Real observational studies, and what R's MatchIt makes of them."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.tables import from_r


class Design(NamedTuple):
    table: pd.DataFrame  # complete rows: `treat` (0 or 1), the outcome `y`, and then the covariates
    held_out: bool  # whether the tuning's constants were chosen without it


def _design(table, treated, outcome, covariates, nominal="", held_out=False):
    table = table.assign(treat=table.eval(treated).astype(int), y=table.eval(outcome).astype(float))
    table = table[["treat", "y", *covariates.split()]].dropna().reset_index(drop=True)
    return Design(table.astype(dict.fromkeys(nominal.split(), "category")), held_out)


def studies():
    jobs = "age educ black hisp marr nodegree re74 re75"
    trained = from_r("causaldata", "nsw_mixtape").query("treat == 1")
    yield "lalonde", _design(from_r("MatchIt", "lalonde"), "treat", "re78", "age educ race married nodegree re74 re75")
    yield (
        "NHEFS",
        _design(
            from_r("causaldata", "nhefs_complete"),
            "qsmk",
            "wt82_71",
            "sex race age education smokeintensity smokeyrs exercise active wt71",
            "education exercise active",
        ),
    )
    yield "NSW and CPS", _design(pd.concat([trained, from_r("causaldata", "cps_mixtape")]), "treat", "re78", jobs)
    yield "birthwt", _design(from_r("MASS", "birthwt"), "smoke", "bwt", "age lwt race ptl ht ui ftv", "race")
    yield (
        "rotterdam",
        _design(from_r("survival", "rotterdam"), "hormon", "death", "year age meno size grade nodes pgr er chemo"),
    )
    yield "401(k)", _design(from_r("wooldridge", "k401ksubs"), "p401k", "nettfa", "inc marr male age fsize pira")
    yield (
        "catholic",
        _design(
            from_r("wooldridge", "catholic"),
            "cathhs",
            "math12",
            "female asian hispan black motheduc fatheduc lfaminc parcath",
            held_out=True,
        ),
    )
    yield (
        "black_politicians",
        _design(
            from_r("causaldata", "black_politicians"),
            "leg_black",
            "responded",
            "totalpop medianhhincom blackpercent statessquireindex urbanpercent leg_senator leg_democrat south",
            held_out=True,
        ),
    )
    yield (
        "NMES1988",
        _design(
            from_r("AER", "NMES1988"),
            "insurance == 'no'",
            "visits",
            "health chronic adl region age afam gender married school income employed",
            held_out=True,
        ),
    )
    yield (
        "HMDA",
        _design(
            from_r("AER", "HMDA"),
            "afam == 'yes'",
            "deny == 'yes'",
            "pirat hirat lvrat chist mhist phist unemp selfemp insurance condomin single hschool",
            held_out=True,
        ),
    )
    yield (
        "gbsg",
        _design(from_r("survival", "gbsg"), "hormon", "status", "age meno size grade nodes pgr er", held_out=True),
    )
    yield (
        "SmokeBan",
        _design(
            from_r("AER", "SmokeBan"),
            "ban == 'no'",
            "smoker == 'yes'",
            "age education afam hispanic gender",
            held_out=True,
        ),
    )
    yield (
        "NSW and PSID",
        _design(
            from_r("wooldridge", "jtrain3"),
            "train",
            "re78",
            "age educ black hisp married re74 re75 unem74 unem75",
            held_out=True,
        ),
    )


def in_r(script, table):
    """Run a script on a table, which it knows as `d`, and return the data frame that it ends with."""
    factors = ", ".join(f"'{name}'" for name in table.select_dtypes(exclude="number"))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "in.csv"), index=False)
        start = f"d <- read.csv('in.csv'); for (name in c({factors})) d[[name]] <- factor(d[[name]])"
        Path(folder, "script.R").write_text(f"{start}\nwrite.csv({{{script}}}, 'out.csv', row.names = FALSE)")
        subprocess.run(["Rscript", "script.R"], cwd=folder, check=True)
        return pd.read_csv(Path(folder, "out.csv"))


def matchit(table, distance):
    """Return the `row` and `set` of each row that MatchIt's default, greedy method matches, and its `seconds`."""
    script = f"""
        library(MatchIt)
        time <- system.time(m <- matchit(treat ~ ., d[names(d) != 'y'], distance = '{distance}'))
        rows <- which(m$weights > 0)
        data.frame(row = rows - 1, set = m$subclass[rows], seconds = time[['elapsed']])
    """
    return in_r(script, table)
