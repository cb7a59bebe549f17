"""How well clustering finds the classes, by the norm that trains and the norm that assigns (Doherty et al. 2004)."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from nearkin.checks import check_count, one_or_more
from nearkin.cluster import KMeans, NeuralGas, class_recovery
from nearkin.distances import HEOM
from nearkin.evaluation.candidates import settled_kinds
from nearkin.evaluation.norms import Powers, Scales
from nearkin.evaluation.problem import read_problem
from nearkin.evaluation.statistics import margin
from nearkin.messages import check_choice
from nearkin.progress import progress_bar
from nearkin.table import Frame, Kinds, Schema, TableLike, tidy_table

_AS_IN_THE_PAPER = {
    "k-means": KMeans(centers="mean", init="random", n_init=1),
    "neural-gas": NeuralGas(init="random", n_init=1),
}


def recovery_by_norm(
    X: TableLike,
    y: Any,
    *,
    clusterers: str | Iterable[str] | Mapping[str, Any] = ("k-means", "neural-gas"),
    p: Powers = (2, 0.3),
    scale: Scales = (None, "range"),
    runs: int = 10,
    method: Literal["matching", "purity"] = "matching",
    kinds: Kinds = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Frame:
    """Make a cluster for each class under one norm, assign the rows under each, and see how many find their class.

    Args:
        X: A table. The norms are `HEOM(p)`, which on numbers is Minkowski's.
        y: The classes, which the clustering doesn't see.
        clusterers: "k-means" or "neural-gas", which start once from random rows and move to means; or a mapping of
            names to clusterers, whose `n_clusters`, `metric` and `random_state` are replaced.
        p: The powers, of which each pair is tried.
        scale: One or several scales for the differences. None leaves the numbers raw.
        runs: The number of random starts. Every setting gets the same seeds.
        method: How clusters are paired with classes, as in `class_recovery`.
        kinds: The kind, or the list of levels, of some columns.
        random_state: The seed of the starts.
        n_jobs: The number of threads.
        progress: Whether a long run shows a bar, if it has a terminal or a notebook.

    Returns:
        A table with a line for each `clusterer`, `scale`, `train_p` and `assign_p`: the mean `recovery` over the
        runs, and its 95% t interval from `low` to `high`.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> nk.recovery_by_norm(X.drop("island", "sex"), y, p=[1, 2]).columns
        ['clusterer', 'scale', 'train_p', 'assign_p', 'recovery', 'low', 'high']
    """
    problem = read_problem(X, y, None, "classification", [])
    table, classes = problem.table, problem.targets
    kinds = settled_kinds(Schema.fit(table, kinds), kinds)
    seeds = check_random_state(random_state).randint(2**31 - 1, size=check_count("runs", runs)).tolist()
    powers, lines = one_or_more("p", p), []
    settings = list(product(_named(clusterers).items(), one_or_more("scale", scale), powers))
    with progress_bar("Clustering", len(settings) * runs, show=progress) as advance:
        for (name, clusterer), scaling, trained in settings:
            model = clone(clusterer).set_params(
                n_clusters=int(classes.max()) + 1, metric=HEOM(trained, kinds=kinds, scale=scaling), n_jobs=n_jobs
            )
            norms, found = [HEOM(power, kinds=kinds, scale=scaling).fit(table) for power in powers], []
            for seed in seeds:
                model.set_params(random_state=seed).fit(table)
                assigned = (model.predict(table, metric=norm) for norm in norms)
                found.append([class_recovery(classes, labels, method=method).score for labels in assigned])
                advance()
            for power, shares in zip(powers, np.transpose(found), strict=True):
                mean, half_width = shares.mean(), margin(shares)
                estimate = np.clip([mean, mean - half_width, mean + half_width], 0, 1).tolist()
                lines.append((name, scaling or "raw", float(trained), float(power), *estimate))
    names = "clusterer", "scale", "train_p", "assign_p", "recovery", "low", "high"
    return tidy_table(names, lines, table.frame_library)


def _named(clusterers: str | Iterable[str] | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(clusterers, Mapping):
        return clusterers
    names = one_or_more("clusterers", clusterers)
    for name in names:
        check_choice("clusterer", name, _AS_IN_THE_PAPER)
    return {name: _AS_IN_THE_PAPER[name] for name in names}
