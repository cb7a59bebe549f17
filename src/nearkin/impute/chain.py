"""Fill the columns one after another, each given those before it, so that a row's filled cells agree."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances.learned.profiles import evidence, outcomes
from nearkin.distances.learned.rules import coarse_codes
from nearkin.engine.distinct import row_hashes
from nearkin.features.summary import Observed
from nearkin.impute.column_models import ColumnModel, Settings, column_model
from nearkin.impute.exclusions import Exclusion
from nearkin.impute.fillers import Filler
from nearkin.table import Target

_MOST_PREDICTORS = 20
_SCREENED_ROWS = 2000


class Chain:
    """The fitted values by (row, field), and a model for each column, which is learned when it is first needed."""

    def __init__(self, settings: Settings, fillers: Sequence[Filler], values: Floats) -> None:
        self._settings, self._fillers, self._given = settings, fillers, values
        self._models: dict[int, tuple[Ints, ColumnModel]] = {}

    def under(self, settings: Settings) -> "Chain":
        """Return the chain, or a new one if the parameters have been changed since."""
        return self if settings == self._settings else Chain(settings, self._fillers, self._given)

    @cached_property
    def _values(self) -> Floats:
        """The rows in a random order that depends on their contents alone."""
        values = np.where(np.isnan(self._given), np.nan, self._given + 0.0)  # one spelling of NaN and of zero
        return values[np.argsort(row_hashes(values))[np.random.default_rng(0).permutation(len(values))]]

    @cached_property
    def _codes(self) -> list[Ints]:
        pairs = zip(self._fillers, self._values[:_SCREENED_ROWS].T, strict=True)
        return [coarse_codes(Observed(filler.field, values)) for filler, values in pairs]

    def model(self, at: int) -> tuple[Ints, ColumnModel]:
        """Return a column's predictors and its model."""
        if at not in self._models:
            rows = self._values[~np.isnan(self._values[:, at])]
            varying = np.fmin.reduce(rows, initial=np.inf) < np.fmax.reduce(rows, initial=-np.inf)
            others = self._screened(at, np.setdiff1d(np.flatnonzero(varying), at))
            predictors = [Observed(self._fillers[other].field, rows[:, other].copy()) for other in others]
            self._models[at] = others, column_model(self._settings, self._fillers[at], predictors, rows[:, at].copy())
        return self._models[at]

    def _has_values(self, at: int) -> bool:
        return not np.isnan(self._given[:, at]).all()

    def _screened(self, at: int, others: Ints) -> Ints:
        """Keep the columns that tell most about one, each taken alone."""
        rows = np.flatnonzero(~np.isnan(self._values[:_SCREENED_ROWS, at]))
        if len(others) <= _MOST_PREDICTORS or not len(rows):
            return others[:_MOST_PREDICTORS]
        codes = self._codes[at][rows]
        is_category = self._fillers[at].field.is_category
        results = outcomes(Target(codes, codes.max() + 1) if is_category else Target(self._values[rows, at], 0))
        strengths = np.array([evidence(self._codes[other][rows], results) for other in others])
        return np.sort(others[np.argsort(-strengths, kind="stable")[:_MOST_PREDICTORS]])

    def incomplete(self, values: Floats, wanted: Sequence[int]) -> list[int]:
        """Return the wanted columns that have missing values and can be filled, the fullest first."""
        has_missing = np.isnan(values).sum(axis=0) > 0
        return sorted(
            (at for at in wanted if has_missing[at] and self._has_values(at)), key=lambda at: -self._fillers[at].share
        )

    def fill(self, wanted: Sequence[int], exclusions: Sequence[Exclusion], seed: int | None, values: Floats) -> Floats:
        """Return the values with best guesses for the missing ones, or with draws if there is a seed."""
        values = values.copy()
        for at in self.incomplete(values, wanted):
            missing, (others, model) = np.isnan(values[:, at]), self.model(at)
            for rule in exclusions:
                missing &= rule.column != at or ~np.isin(values[:, rule.cause], rule.values)
            given = values[np.ix_(missing, others)]
            if seed is None:
                values[missing, at] = model.guess(given)
            else:  # every partition resamples the donors alike, and picks among them in its own way
                picks = np.random.default_rng([seed, at, int(row_hashes(np.nan_to_num(values)).sum())])
                values[missing, at] = model.draw(given, np.random.default_rng([seed, at]), picks)
        return values
