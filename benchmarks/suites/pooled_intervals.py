"""How often pooled 95% intervals hold the truth, when 40% of a column is missing depending on another"""

import numpy as np
from scipy.special import expit

import nearkin as nk
from benchmarks.harness import verdict

ROWS, STUDIES, DRAWS = 300, 300, 10
TRUTH = {"mean of y": 1.0, "slope of y on x": 0.6}


def analysed(table):
    """Return the estimates and their variances."""
    x, _, y = table.T
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    return [y.mean(), slope], [y.var(ddof=1) / len(y), covariance[0, 0]]


def study(seed):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, ROWS))
    y = np.where(rng.random(ROWS) < expit(x - 0.5), np.nan, 1 + 0.6 * x + 0.4 * z + noise)
    table = np.column_stack([x, z, y])
    draws = nk.KNNImputer().fit(table).draw(table, DRAWS, seed)
    return nk.pool(*zip(*map(analysed, draws), strict=True), df=ROWS - 2)


def run():
    pooled = [study(seed) for seed in range(STUDIES)]
    for at, (name, truth) in enumerate(TRUTH.items()):
        share = np.mean([each.low[at] <= truth <= each.high[at] for each in pooled])
        yield {
            "estimate": name,
            "bias": f"{np.mean([each.estimate[at] for each in pooled]) - truth:+.3f}",
            "covered": f"{share:.1%}",
            "target": verdict(share, unit="", **({"at_least": 0.92} if share < 0.95 else {"at_most": 0.97})),
        }
