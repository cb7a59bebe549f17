"""The two signs of groups in a column: it depends on other columns, or its values have more than one peak."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from nearkin.arrays import Flags, Floats, Ints
from nearkin.distances.clustering.sample import Sample, sampled
from nearkin.distances.clustering.tails import Tails
from nearkin.engine.runtime.threads import slices
from nearkin.features.summary import Observed
from nearkin.table import Name

_LEVEL = 0.01  # the chance that a column of noise is taken to depend on any other
# The squared correlations from which two columns begin to count as one measurement, and at which they fully do.
_ALIKE, _COPIES = (0.55, 0.85), (0.95, 0.99)
_COLUMNS_AT_ONCE = 256

_BINS, _HALF_WIDTH = 64, 4.0  # of a histogram, and its standard deviations on each side
_BANDWIDTH = 0.4  # times the rows to the power of -1/5
_CLEAR_VALLEY = 3.4  # standard errors; under one in 100 columns of evenly spread numbers has such a valley
_DEEP_VALLEY = 0.03  # area


class Links(NamedTuple):
    """How each column relates to the others, numbers first.

    Attributes:
        copies: How many columns say the same in any units or words, itself included.
        support: From 0 to 1, how surely it depends on a column that isn't much the same measurement.
        strength: How strongly it does, like a correlation.
        original: The position of the first column that is much the same measurement, which may be itself.
        family: A number that it shares with the columns that it depends on, directly or through others.
    """

    copies: Floats
    support: Floats
    strength: Floats
    original: Ints
    family: Ints


def links(sample: Sample) -> Links:
    """Test each pair of columns by chi-squared: on labels, on ranks, and on how far ranks are from the middle."""
    numbers, labels = sample.numbers, sample.labels
    count, present = len(numbers.ranks), np.vstack([numbers.present, labels.present])
    ranks = _standardised(numbers.ranks, numbers.present)
    squares = ranks * ranks
    bends = squares - ranks * _mean(squares * ranks, numbers.present) - numbers.present
    straight = np.vstack([ranks, labels.centred / np.sqrt(labels.shares)[:, None]])
    scores = np.vstack([straight, _standardised(bends, numbers.present)])
    owners = np.concatenate([np.arange(count), count + labels.owners, np.arange(count)])
    order = np.argsort(owners, kind="stable")
    scores, owners, is_straight = scores[order], owners[order], order < len(straight)
    starts = np.searchsorted(owners, np.arange(len(present) + 1))
    sizes = np.append(np.ones(count), labels.freedom)
    freedoms = sizes + (np.arange(len(present)) < count)

    dependent = np.empty((len(present), len(present)), np.bool_)

    def of_block(block: slice) -> Floats:
        own, firsts = slice(starts[block.start], starts[block.stop]), starts[block] - starts[block.start]
        products, rows = (scores[own] @ scores.T) ** 2, np.maximum(present[block] @ present.T, 2)

        def chi_squared(products: Floats) -> Floats:
            return np.add.reduceat(np.add.reduceat(products, firsts), starts[:-1], axis=1) / rows

        most = rows * np.minimum.outer(sizes[block], sizes)
        likeness = (chi_squared(products * is_straight * is_straight[own, None]) - np.outer(sizes[block], sizes)) / most
        np.fill_diagonal(likeness[:, block], 1)
        alike, statistic = _ramp(likeness, *_ALIKE), chi_squared(products)
        freedom = np.outer(freedoms[block], freedoms)
        dependent[block] = chdtrc(freedom, statistic) < _LEVEL / len(present)
        independent_links = dependent[block] * (1 - alike)
        excess = independent_links * (statistic - freedom) / most
        return np.vstack(
            [np.sum([_ramp(likeness, *_COPIES), independent_links, excess], axis=2), (alike == 1).argmax(axis=1)]
        )

    copies, independent_links, excess, original = np.hstack(list(map(of_block, slices(len(present), _COLUMNS_AT_ONCE))))
    family = connected_components(csr_array(dependent), directed=False)[1]
    return Links(copies, np.minimum(independent_links, 1), np.sqrt(excess), original.astype(np.int64), family)


def originals(columns: Sequence[Observed]) -> dict[Name, Name]:
    """Return for each column that varies the first that it repeats, which may be itself."""
    sample = Sample.of(sampled(columns))
    firsts = links(sample).original.tolist() if sample.names else []
    return {name: sample.names[first] for name, first in zip(sample.names, firsts, strict=True)}


def valleys(features: Floats, present: Floats) -> Floats:
    """Return the area that would fill the valleys of each standardised column's density, or 0 if it may be chance."""
    counts, centres = present.sum(axis=1), np.linspace(-_HALF_WIDTH, _HALF_WIDTH, _BINS)
    bins = np.rint((features.clip(-_HALF_WIDTH, _HALF_WIDTH) + _HALF_WIDTH) * ((_BINS - 1) / (2 * _HALF_WIDTH))).astype(
        np.int64
    )
    bins += _BINS * np.arange(len(features))[:, None]
    within = present * (abs(features) < _HALF_WIDTH)  # or a long tail would pile up to a peak in the last bin
    histograms = np.bincount(bins.ravel(), within.ravel(), _BINS * len(features)).reshape(-1, _BINS)
    kernel = np.exp(-(((centres[:, None] - centres) / (_BANDWIDTH * features.shape[1] ** -0.2)) ** 2) / 2)
    kernel /= kernel[_BINS // 2].sum()
    density = histograms @ kernel
    left, right = np.maximum.accumulate(density, axis=1), np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
    filled = np.minimum(left, right)
    # The root of a count has a variance of 1/4, whatever its size.
    depths = (np.sqrt(filled) - np.sqrt(density)).max(axis=1) / np.sqrt((kernel[_BINS // 2] ** 2).sum() / 2)
    return (filled - density).sum(axis=1) / counts * (depths > _CLEAR_VALLEY)


def first_features(tails: Tails, present: Floats) -> Floats:
    """Return the columns as they look best before groups are known. A smaller second peak is no tail to compress."""
    forms = tails.forms_alone()
    return tails.features(np.where(valleys(tails.features(np.zeros_like(forms)), present) > _DEEP_VALLEY, 0, forms))


def smooth_rivals(features: Floats, present: Floats, linked: Links) -> Flags:
    """Mark the families of numbers that only vary smoothly together, if another family has peaks.

    A mixture would cut such a family into slices, which hide the groups.
    """
    families = [np.flatnonzero(linked.family == name) for name in np.unique(linked.family[linked.support > 0])]
    smooth, any_peaked = np.zeros(len(linked.family), np.bool_), False
    if len(families) < 2:
        return smooth
    for family in families:
        numbers = family[family < len(features)]
        own, known = features[numbers], np.tile(present[numbers], (2, 1))
        pooled = np.linalg.multi_dot([own, own.T, own])  # each with those it correlates with, so groups are clearer
        peaked = bool(valleys(_standardised(np.vstack([own, pooled]) * known, known), known).any())
        smooth[family], any_peaked = not peaked and len(numbers) == len(family), any_peaked or peaked
    return smooth & any_peaked


def has_peaks(column: Observed) -> bool:
    """Tell whether a column of more than two ordered values has peaks with deep valleys between them."""
    numbers = Sample.of(sampled([column])).numbers
    return bool((valleys(first_features(Tails(numbers), numbers.present), numbers.present) > _DEEP_VALLEY).any())


def _mean(features: Floats, present: Floats) -> Floats:
    return features.sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True)


def _standardised(centred: Floats, present: Floats) -> Floats:
    return centred / np.sqrt(_mean(centred * centred, present) + 1e-12)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)
