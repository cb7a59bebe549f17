"""The functions of a row that a trend is a weighted sum of: some for each column, and a kernel for their interplay."""

from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Floats
from nearkin.distances import LearnedDistance
from nearkin.engine import pairwise
from nearkin.engine.learning import decayed_sums
from nearkin.table import Field

# These constants come from experiments on the benchmark's tuning tables. A prior for each column, other widths of the
# kernel, a logistic trend and a distance learned on the residuals gained next to nothing there.
_MOST_ADDITIVE = 800  # functions, which the columns share
_RAMPS, _MOST_LABELS = 8, 100
_ADDITIVE_VARIANCE = 0.1  # of a coefficient, beside the kernel's variance of 1
_ROWS_PER_LABEL = 20  # with fewer, a category's profile knows each row's own target too well to be regressed on
_LINEAR = 2.0  # a straight line is shrunk least
_HEAP, _HEAPS_FROM = 12, 5000  # rows with one number, and in the table
_JITTER = 1e-6
_REACH = 2.0  # the kernel's length scale, in mean distances


class _Labels:
    """An indicator for each of a category's commoner labels. Missing is one of them."""

    def __init__(self, values: Floats, room: int) -> None:
        codes, counts = np.unique(np.nan_to_num(values, nan=np.inf), return_counts=True)
        self._codes = np.sort(codes[np.argsort(-counts, kind="stable")[: min(room, _MOST_LABELS)]])
        self.width = len(self._codes)

    def __call__(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), np.inf, values)[:, None] == self._codes

    def scores(self, values: Floats, coefficients: Floats) -> Floats:
        values = np.where(np.isnan(values), np.inf, values)
        places = np.searchsorted(self._codes, values).clip(max=self.width - 1)
        return coefficients.T[places] * (self._codes[places] == values)[:, None]


class _Ramps:
    """An ordered column's value and rank, whether it is missing, and ramps between its quantiles."""

    def __init__(self, values: Floats, room: int) -> None:
        present = np.sort(values[~np.isnan(values)])
        self._knots = np.unique(np.quantile(present, np.linspace(0, 1, 65)))
        below, up_to = np.searchsorted(present, self._knots), np.searchsorted(present, self._knots, "right")
        ranks = (below + up_to) / (2 * len(present))
        span = np.ptp(present)  # squares of the values themselves could underflow
        self._ranks, self._mean, self._std = ranks, present.mean(), ((present - present[0]) / span).std() * span
        self._edges = np.linspace(ranks[0], ranks[-1], max(1, min(room - 2, len(ranks), _RAMPS + 1)))
        self._has_missing = len(present) < len(values)
        self.width = 1 + self._has_missing + len(self._edges)

    def __call__(self, values: Floats) -> Floats:
        missing = np.isnan(values)[:, None]
        standard = np.where(
            missing, 0.0, (values.clip(self._knots[0], self._knots[-1])[:, None] - self._mean) / self._std
        )
        ranks = np.where(missing, 0.5, np.interp(values, self._knots, self._ranks)[:, None])
        ramps = ((ranks - self._edges[:-1]) / np.diff(self._edges)).clip(0, 1)
        return np.hstack([standard * _LINEAR, 1.7 * ranks, *[missing] * self._has_missing, ramps / 2])

    def scores(self, values: Floats, coefficients: Floats) -> Floats:
        return np.einsum("rf,of->ro", self(values), coefficients)  # unlike BLAS, gives a row the same bits in any block


def _functions_of(field: Field, values: Floats, room: int) -> list[_Labels | _Ramps]:
    """A number that many rows share, such as a code or a legal limit, may also have an effect of its own."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    if field.is_category or len(counts) <= 2:
        return [_Labels(values, room)]
    heaps = min(int(np.count_nonzero(counts >= _HEAP)), room)
    has_heaps = len(values) >= _HEAPS_FROM and len(counts) > 2 * _RAMPS and heaps > 1
    return [_Ramps(values, room), *[_Labels(values, heaps) for _ in range(has_heaps)]]


class Basis:
    """Maps inputs to a design matrix. A row's *inputs* are its features, followed by the values of some fields.

    The additive functions of those values come first. The kernel is exp(-distance / length scale) to some landmark
    rows, which is Nyström's approximation of a Gaussian process (Williams and Seeger, 2001).

    Attributes:
        owners: For each additive function, the position of its field.
        heaps: The functions that stand for single values of a number.
    """

    def __init__(self, distance: LearnedDistance, fields: Sequence[Field], inputs: Floats, landmarks: int) -> None:
        """Take quantiles, labels and landmarks from some rows in random order."""
        self._plan, self.fields, self.features = distance.plan_, fields, len(distance.plan_.terms)
        room, values = max(1, _MOST_ADDITIVE // len(fields)), inputs[:, self.features :].T
        self._parts = [(at, own) for at, field in enumerate(fields) for own in _functions_of(field, values[at], room)]
        self.owners = np.array([at for at, part in self._parts for _ in range(part.width)])
        seconds = [bool(number) and at == self._parts[number - 1][0] for number, (at, _) in enumerate(self._parts)]
        self.heaps = np.flatnonzero(np.repeat(seconds, [part.width for _, part in self._parts]))

        self._in_kernel = np.array(
            [
                not (at and rule.field.is_category and len(rule.field.labels) * _ROWS_PER_LABEL > len(inputs))
                for rule in distance.rules_
                for at in range(len(rule.terms))
            ]
        )
        self._landmarks = np.unique(inputs[:landmarks, : self.features] * self._in_kernel, axis=0)
        self._length_scale = float(pairwise.matrix(self._plan, self._landmarks, self._landmarks).mean()) * _REACH or 1.0

    def prior_precision(self) -> Floats:
        """Return the inverse of the coefficients' prior covariance."""
        additive = len(self.owners)
        precision = np.diag(np.repeat([1 / _ADDITIVE_VARIANCE, _JITTER], [additive, len(self._landmarks)]))
        precision[additive:, additive:] += self._kernel(self._landmarks)
        return precision

    def _kernel(self, features: Floats) -> Floats:
        kernel = pairwise.matrix(self._plan, features * self._in_kernel, self._landmarks)
        kernel *= -1 / self._length_scale
        return np.exp(kernel, out=kernel)

    def additive(self, inputs: Floats) -> list[Floats]:
        """Return each field's functions, by (row, function)."""
        return [part(inputs[:, self.features + at]) for at, part in self._parts]

    def scores(self, inputs: Floats, coefficients: Floats) -> Floats:
        """Return the functions' weighted sums by (row, outcome), without making the design matrix."""
        *additive, kernel, constant = np.split(
            coefficients, np.cumsum([*(p.width for _, p in self._parts), len(self._landmarks)]), axis=1
        )
        features = inputs[:, : self.features] * self._in_kernel
        scores = decayed_sums(self._plan, features, self._landmarks, self._length_scale, kernel) + constant.T
        for (at, part), own in zip(self._parts, additive, strict=True):
            scores += part.scores(inputs[:, self.features + at], own)
        return scores

    def __call__(self, inputs: Floats) -> Floats:
        """Return all functions and last a constant, by (row, function)."""
        return np.hstack([*self.additive(inputs), self._kernel(inputs[:, : self.features]), np.ones((len(inputs), 1))])
