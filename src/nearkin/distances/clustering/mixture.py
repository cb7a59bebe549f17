"""A latent class model, which shows how far groups differ in each column.

Within a group, columns are independent. A number is normal, with one variance for all groups, and a category has its
own shares. Unlike K-means, such a model gains nothing from splitting the rows on a coin flip. It has groups to spare,
since cutting one in two hardly changes which columns tell them apart.
"""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats
from nearkin.distances.clustering.sample import Sample
from nearkin.engine.clustering.seeds import draw

_GROUPS = 8
_LEAST_VARIANCE = 0.05  # within groups, of a standardised number
_HEAP_VARIANCE = 1.5  # the same, for each share of the rows that have one value
_PRIOR_ROWS = 0.1
_SHARPNESS = 3.0  # of the first memberships


class _Groups(NamedTuple):
    shares: Floats
    means: Floats  # (group, number)
    between: Floats  # the variance of each number's means
    within: Floats
    label_shares: Floats  # (group, label)


class Mixture:
    """The model of some rows, in which each column's likelihood is raised to a power from 0 to 1."""

    def __init__(self, sample: Sample, features: Floats, powers: Floats) -> None:
        present, labels = sample.numbers.present, sample.labels
        self._features, self._labels, self._powers = features, labels, powers
        self._design = np.vstack([features, present, labels.indicators, np.ones(features.shape[1])])
        self._counts = present.sum(axis=1)
        self._variances = (features * features).sum(axis=1) / self._counts
        # A heap of equal values, such as zeros, would otherwise pass for a very tight group.
        self._least_variances = np.maximum(_HEAP_VARIANCE * sample.numbers.commonest, _LEAST_VARIANCE)
        self._prior = labels.shares * (labels.freedom + 1)[labels.owners]  # one row for each label

    def seeded(self, weights: Floats) -> Floats:
        """Return first memberships, as (group, row), around the rows that k-means++ draws under these weights."""
        labels, count, rng = self._labels, len(self._features), np.random.default_rng(0)
        by_label = (weights[count:] / (1 - labels.by_column(labels.shares**2)))[labels.owners]
        points = np.vstack([self._features, labels.centred]) * np.sqrt(np.append(weights[:count], by_label))[:, None]
        norms = (points * points).sum(axis=0)
        squares, nearest = np.empty((_GROUPS, len(norms))), np.full(len(norms), 4 * norms.max())
        for group in squares:
            row = draw(rng, nearest.cumsum(), 1)[0]
            group[:] = norms[row] + norms - 2 * (points[:, row] @ points)
            nearest = np.minimum(nearest, np.maximum(group, 1e-9))
        return _normalised(squares * (-_SHARPNESS / norms.mean()))

    def improved(self, memberships: Floats, steps: int) -> Floats:
        """Return the memberships after some steps of the EM algorithm."""
        of_numbers, of_labels = (
            self._powers[: len(self._features)],
            self._powers[len(self._features) + self._labels.owners],
        )
        for _ in range(steps):
            groups = self._groups(memberships)
            slopes = groups.means / groups.within * of_numbers
            factors = slopes, -slopes * groups.means / 2, np.log(groups.label_shares) * of_labels, np.log(groups.shares)
            memberships = _normalised(np.concatenate(factors, axis=1) @ self._design)
        return memberships

    def separations(self, memberships: Floats) -> Floats:
        """Return each column's mean Kullback-Leibler divergence between the groups of two rows, beyond chance.

        For a number, that is the variance between groups over the variance within them.
        """
        groups, labels = self._groups(memberships), self._labels
        of_numbers = (groups.between - (_GROUPS - 1) / self._counts) / groups.within
        terms = (groups.label_shares - labels.shares) * np.log(groups.label_shares / labels.shares)
        chance = (_GROUPS - 1) * labels.freedom / labels.present.sum(axis=1)
        return np.append(of_numbers, labels.by_column((groups.shares * terms).sum(axis=0)) - chance).clip(0)

    def _groups(self, memberships: Floats) -> _Groups:
        count, labels, totals = len(self._features), self._labels, memberships @ self._design.T
        sums, sizes, by_label = totals[:, :count], totals[:, count : 2 * count], totals[:, 2 * count : -1] + self._prior
        means = sums / (sizes + _PRIOR_ROWS)
        between = (sums * means).sum(axis=0) / self._counts
        return _Groups(
            (totals[:, -1:] + _PRIOR_ROWS) / memberships.shape[1],
            means,
            between,
            np.maximum(self._variances - between, self._least_variances),
            by_label / labels.by_column(by_label)[:, labels.owners],
        )


def _normalised(logarithms: Floats) -> Floats:
    chances = np.exp(np.maximum(logarithms - logarithms.max(axis=0), -50))  # avoids subnormal numbers, which are slow
    return chances / chances.sum(axis=0)
