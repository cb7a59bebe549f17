"""How often a study's 95% interval holds the true effect."""

import numpy as np
import pandas as pd
from scipy.special import expit

import nearkin as nk
from benchmarks.harness import verdict

ROWS, REPEATS = 500, 400
OUTCOMES = {  # the untreated mean, and the effect
    "weak, linear": lambda t: (0.3 * t.x + 0.2 * t.flag, np.ones(len(t))),
    "strong, curved, effect varies": lambda t: (t.x + 0.5 * t.z**2 + t.flag * t.x + np.log(t.cost), 1 + t.x),
}
WAYS = {
    "tuned": {},
    "tuned, replace": {"replace": True},
    "propensity": {"metric": "propensity"},
    "propensity, replace, k=3": {"metric": "propensity", "replace": True, "k": 3},
    "mahalanobis": {"metric": "mahalanobis"},
}


def simulated(outcome, rows, seed):
    """Return a study in which about a fifth are treated, and the mean effect on those."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), "flag": rng.random(rows) < 0.4})
    table = table.assign(cost=rng.lognormal(0, 0.5, rows), site=rng.choice(list("abc"), rows))
    treat = rng.random(rows) < expit(
        -1.9 + 0.5 * table.x + 0.3 * table.z + 0.5 * table.flag + 0.4 * (table.site == "a")
    )
    base, effects = outcome(table)
    return table.assign(treat=treat, y=base + treat * effects + rng.normal(size=rows)), effects[treat].mean()


def run():
    for name, outcome in OUTCOMES.items():
        truth = simulated(outcome, 2_000_000, REPEATS)[1]
        tables = [simulated(outcome, ROWS, seed)[0] for seed in range(REPEATS)]
        for way, options in WAYS.items():
            effects = pd.DataFrame(
                nk.match(table, treatment="treat", outcome="y", **options).effect() for table in tables
            )
            covered = 100 * ((effects.low <= truth) & (truth <= effects.high)).mean()
            yield {
                "outcome": name,
                "match": way,
                "bias": f"{effects.estimate.mean() - truth:.3f}",
                "SD of estimates": f"{effects.estimate.std():.3f}",
                "mean error": f"{effects.error.mean():.3f}",
                "covered": f"{covered:.1f}%",
                "target": verdict(covered, at_least=93, unit="%"),
            }
