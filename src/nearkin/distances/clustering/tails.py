"""Choose how to compress each column's long tails, which would otherwise get clusters of their own."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances.clustering.sample import Numbers
from nearkin.features.recode import Compress

# Each form is a landmark to start from, and a width as a share of the span of the landmarks. The first is straight.
_PIVOTS, _WIDTHS = np.array([1, 0, 0, 0, 2, 1]), np.array([1e4, 0.3, 0.08, 0.02, 0.3, 0.2])
_WORTH_BENDING = 0.1  # gain in the log likelihood of a row
_LEAST_VARIANCE = 0.02
_FAR = 4.0  # standard deviations; no value counts as farther out


class Tails:
    """Each form of each column. As Box and Cox (1964) do, it takes that under which groups are most nearly normal."""

    def __init__(self, numbers: Numbers) -> None:
        self._present, self._counts = numbers.present, numbers.present.sum(axis=1)
        spans = numbers.landmarks[:, 2] - numbers.landmarks[:, 0]
        spans = np.maximum(spans, 1e-12 * np.ptp(numbers.values, axis=1))
        self._pivots, self._widths = numbers.landmarks.T[_PIVOTS], _WIDTHS[:, None] * spans
        reduced = (numbers.values - self._pivots[..., None]) / self._widths[..., None]  # (form, column, row)
        roots = np.sqrt(1 + reduced * reduced)
        features = np.copysign(np.log(abs(reduced) + roots), reduced)  # arcsinh, which shares the roots with its slope
        features -= self._mean(features)[..., None]
        deviations = np.sqrt(self._mean(features * features))
        self._features = features * self._present / deviations[..., None]
        self._likelihoods = -self._mean(np.log(roots)) - np.log(deviations * _WIDTHS[:, None])

    def _mean(self, features: Floats) -> Floats:
        return np.einsum("fcr,cr->fc", features, self._present) / self._counts

    def forms_alone(self) -> Ints:
        """Return each column's best form if all rows are one group."""
        return self._likelihoods.argmax(axis=0)

    def forms_within(self, memberships: Floats, grouped: Floats) -> Ints:
        """Return each column's best form, given (group, row). It stays straight unless it gains clearly."""
        sums, sizes = self._features @ memberships.T, self._present @ memberships.T
        explained = (sums * sums / (sizes + 0.1)).sum(axis=2) / self._counts
        likelihoods = self._likelihoods - grouped * np.log(np.maximum(1 - explained, _LEAST_VARIANCE)) / 2
        likelihoods[0] += _WORTH_BENDING
        return likelihoods.argmax(axis=0)

    def features(self, forms: Ints) -> Floats:
        """Return the standardised columns in these forms, with 0 for a missing value."""
        return self._features[forms, np.arange(len(forms))].clip(-_FAR, _FAR)

    def steps(self, forms: Ints) -> list[Compress | None]:
        """Return the step that gives each column its form, or None if it is straight."""
        return [
            Compress(float(self._pivots[form, at]), float(self._widths[form, at])) if form else None
            for at, form in enumerate(forms)
        ]
