"""Pick the number of clusters, and say in plain words how far it can be trusted."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nearkin.arrays import Ints
from nearkin.cluster.trials import Trial
from nearkin.distances.clustering.evidence import has_peaks
from nearkin.features.summary import Observed

STABLE = 0.75  # adjusted Rand index
_DISTINCT, _APART = 0.25, 0.5  # silhouettes
_AS_DISTINCT, _CLIFF = 0.9, 0.75  # ratios of successive silhouettes
_BINS, _ROWS_IN_A_BIN = 50, 4
_REPEATS = 0.9  # the share of wrong guesses of the cluster that knowing a column saves


def best_of(trials: Sequence[Trial]) -> Trial:
    """Return the sharpest elbow among the trustworthy clusterings, or the next k if it only adds a small group."""
    stable = [trial for trial in trials if trial.stability >= STABLE]
    eligible = [trial for trial in stable if trial.beats_shuffled] or stable or trials
    best = max(eligible, key=lambda trial: trial.elbow)
    # A small group that stands apart hardly lowers the inertia, but only the split after it spoils the silhouette.
    for finer, next_finer in pairwise(trials):
        needed = max(_AS_DISTINCT * best.silhouette, next_finer.silhouette / _CLIFF)
        if finer.k == best.k + 1 and finer.k in {trial.k for trial in eligible} and finer.silhouette > needed:
            return finer
    return best


def verdict(best: Trial, trials: Sequence[Trial], columns: Sequence[Observed], labels: Ints) -> tuple[bool, str]:
    """Tell whether clusters were found, and why, given some rows' columns and their clusters at the best k."""
    # Where groups are far apart, many a number separates them, and that is no fault.
    suspects = [column for column in columns if column.field.is_category or not best.beats_shuffled]
    repeated = [column for column in suspects if _repetition(column, labels) >= _REPEATS]
    peaked = list(filter(has_peaks, repeated))  # which shuffling leaves as they are
    found = best.stability >= STABLE and (best.beats_shuffled or bool(peaked))

    widths = f"a silhouette of {best.silhouette:.2f}, against {best.shuffled:.2f} with each column shuffled"
    if found:
        sentences = [f"Found {best.k} clusters, with a stability of {best.stability:.2f} and {widths}."]
    elif best.beats_shuffled:
        sentences = ["No clusters were found that can be relied on."]
    else:
        sentences = [f"No clusters were found: k = {best.k} does no better than chance, with {widths}."]
    if best.stability < STABLE:
        most = max(trial.stability for trial in trials)
        sentences.append(f"No k is stable: halves of the rows agree by at most {most:.2f}, and {STABLE} is needed.")
    if found and best.silhouette < _DISTINCT:
        sentences.append("They overlap much, so many rows could as well be in another.")
    if repeated:
        peaks = ", whose values have several peaks" * bool(peaked)
        sentences.append(f"The clusters only repeat the column {(peaked or repeated)[0].field.name!r}{peaks}.")
    if len(trials) > 1 and best is trials[-1]:
        sentences.append(f"k = {best.k} is the end of the range, so a larger k may be better.")
    elif len(trials) > 1 and best is trials[0] and best.k > 2:
        sentences.append(f"k = {best.k} is the lower end of the range, so a smaller k may be better.")
    return found, " ".join(sentences)


def separation_in_words(silhouette: float) -> str:
    """Return a sentence on how distinct clusters are, by the bands of Kaufman and Rousseeuw (1990)."""
    if silhouette >= _APART:
        return "They stand well apart."
    return "They are distinct, but some rows lie between them." if silhouette >= _DISTINCT else "They overlap much."


def _repetition(column: Observed, labels: Ints) -> float:
    """Return Goodman and Kruskal's lambda for guessing the cluster from a column. Numbers are put in bins."""
    (values, counts), labels = column.distinct, labels[~np.isnan(column.values)]
    bins, codes = min(_BINS, len(labels) // _ROWS_IN_A_BIN), np.arange(len(values))
    if not bins or 2 * len(labels) < column.rows or (len(values) > bins and column.field.is_category):
        return 0.0
    if len(values) > bins:
        codes = (counts.cumsum() - counts) * bins // len(labels)
    joint = np.zeros((bins, labels.max() + 1))
    np.add.at(joint, (codes[np.searchsorted(values, column.present)], labels), 1)
    blind = joint.sum(axis=0).max()
    return float((joint.max(axis=1).sum() - blind) / max(len(labels) - blind, 1))
