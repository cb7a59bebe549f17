"""Matching studies, beside MatchIt."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean, ks_2samp

import nearkin as nk
from benchmarks.harness import seconds, timed, verdict
from benchmarks.study_tables import in_r, matchit, studies
from benchmarks.tables import patients

ROLES = {"treatment": "treat", "outcome": "y"}
SANDWICH = """
    fit <- lm(y ~ treat, d, weights = weight)
    data.frame(estimate = coef(fit)[2], error = sqrt(sandwich::vcovCL(fit, cluster = ~ set + row)[2, 2]))
"""


def imbalance(table, rows):
    """Return the mean absolute SMD, over the cases' standard deviation as MatchIt has it, and the greatest KS."""
    lines, is_case = pd.get_dummies(table.iloc[:, 2:]).astype(float), table.treat == 1
    cases, controls = (lines.iloc[rows][is_case.iloc[rows] == arm] for arm in (True, False))
    spreads = lines[is_case].std()
    differences = ((cases.mean() - controls.mean()) / spreads)[spreads > 0]
    return differences.abs().mean(), max(ks_2samp(cases[name], controls[name], method="asymp")[0] for name in lines)


def check_effect(study):
    theirs, ours = in_r(SANDWICH, study.data[["y", "treat", "weight", "set", "row"]]).iloc[0], study.effect()
    np.testing.assert_allclose([ours.estimate, ours.error], theirs, rtol=1e-8)


def balances():
    ratios = {False: [], True: []}
    for name, (table, held_out) in studies():
        time, study = timed(partial(nk.match, table, **ROLES), most=1)
        check_effect(study)
        peers = [matchit(table, distance).row for distance in ("glm", "mahalanobis")]
        assert {len(rows) for rows in peers} == {len(study.data)}
        ours, score, mahalanobis = (imbalance(table, rows) for rows in (study.data.row, *peers))
        ratios[held_out].append(ratio := ours[0] / min(score[0], mahalanobis[0]))
        yield {
            "study": name + " (held out)" * held_out,
            "cases x pool": f"{table.treat.sum():,} x {(table.treat == 0).sum():,}",
            "propensity": f"{score[0]:.3f}",
            "Mahalanobis": f"{mahalanobis[0]:.3f}",
            "nearkin": f"{ours[0]:.3f}",
            "ratio": f"{ratio:.2f}",
            "target": verdict(ratio, at_most=1, unit=""),
            "KS, MatchIt's better": f"{min(score[1], mahalanobis[1]):.2f}",
            "KS, nearkin": f"{ours[1]:.2f}",
            "time": seconds(time),
        }
    for name, own in ("tuned on", ratios[False]), ("held out", ratios[True]):
        mean = gmean(own)
        yield {
            "studies": name,
            "geometric mean of the ratios": f"{mean:.2f}",
            "target": verdict(mean, at_most=0.6, unit=""),
        }


def large_studies():
    for shift, options in (0.5, {}), (0.5, {"caliper": 0.2}), (1.5, {}), (0.5, {"metric": "propensity"}):
        table = pd.concat([patients(10_000, 1, shift).assign(treat=1), patients(500_000, 0).assign(treat=0)])
        time, study = timed(partial(nk.match, table, treatment="treat", **options), most=1)
        yield {
            "10,000 cases against 500,000 rows": ", ".join(
                [f"{shift} SD apart", *(f"{a}={b}" for a, b in options.items())]
            ),
            "mean absolute SMD": f"{study.balance.smd_after.abs().mean():.5f}",
            "time": seconds(time),
            "target": verdict(time, at_most=30, unit=" s"),
        }


def run():
    yield from balances()
    yield from large_studies()
