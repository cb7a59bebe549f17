"""Fill the columns one after another, each given those before it, so that a row's filled cells agree."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances.learned.profiles import evidence, outcomes
from nearkin.distances.learned.rules import coarse_codes
from nearkin.engine.distinct import normalized_bits, row_hashes
from nearkin.features.summary import Observed
from nearkin.impute.column_models import ColumnModel, Settings, column_model
from nearkin.impute.fillers import Filler
from nearkin.table import Target

_MOST_PREDICTORS = 20
_SCREENED_ROWS = 2000
_SECOND_STEPS = 35


class Chain:
    """The fitted values by (row, field), and a model for each column, which is learned when it is first needed.

    A second pass learns from the values as a first one has `filled` them, and then fills the same cells again.
    """

    def __init__(
        self, settings: Settings, fillers: Sequence[Filler], values: Floats, filled: Floats | None = None
    ) -> None:
        self._settings, self._fillers, self._values = settings, fillers, values
        self._filled = values if filled is None else filled
        self._models: dict[int, tuple[Ints, ColumnModel]] = {}

    def under(self, settings: Settings) -> "Chain":
        """Return the chain, or a new one if the parameters have been changed since."""
        return self if settings == self._settings else Chain(settings, self._fillers, self._values)

    @cached_property
    def second(self) -> "Chain":
        """The second pass."""
        settings = self._settings._replace(steps=_SECOND_STEPS)
        return Chain(settings, self._fillers, self._values, self._pass(self._values, self._values))

    @cached_property
    def _order(self) -> Ints:
        """A random order of the rows that depends on their contents alone."""
        values = normalized_bits(self._values)
        return np.argsort(row_hashes(values))[np.random.default_rng(0).permutation(len(values))]

    @cached_property
    def _codes(self) -> list[Ints]:
        pairs = zip(self._fillers, self._filled[self._order[:_SCREENED_ROWS]].T, strict=True)
        return [coarse_codes(Observed(filler.field, values)) for filler, values in pairs]

    def model(self, at: int) -> tuple[Ints, ColumnModel]:
        """Return a column's predictors and its model."""
        if at not in self._models:
            rows = self._filled[self._order[~np.isnan(self._values[self._order, at])]]
            varying = np.fmin.reduce(rows, initial=np.inf) < np.fmax.reduce(rows, initial=-np.inf)
            others = self._screened(at, np.setdiff1d(np.flatnonzero(varying), at))
            predictors = [Observed(self._fillers[other].field, rows[:, other].copy()) for other in others]
            self._models[at] = others, column_model(self._settings, self._fillers[at], predictors, rows[:, at].copy())
        return self._models[at]

    def _screened(self, at: int, others: Ints) -> Ints:
        """Keep the columns that tell most about one, each taken alone."""
        values = self._values[self._order[:_SCREENED_ROWS], at]
        if len(others) <= _MOST_PREDICTORS or not len(rows := np.flatnonzero(~np.isnan(values))):
            return others[:_MOST_PREDICTORS]
        codes, is_category = self._codes[at][rows], self._fillers[at].field.is_category
        results = outcomes(Target(codes, codes.max() + 1) if is_category else Target(values[rows], 0))
        strengths = np.array([evidence(self._codes[other][rows], results) for other in others])
        return np.sort(others[np.argsort(-strengths, kind="stable")[:_MOST_PREDICTORS]])

    def incomplete(self, values: Floats) -> list[int]:
        """Return the wanted columns that have missing values and can be filled, the fullest first."""
        columns = [at for at in self._settings.wanted if np.isnan(values[:, at]).any()]
        fillable = [at for at in columns if at in self._models or not np.isnan(self._values[:, at]).all()]
        return sorted(fillable, key=lambda at: -self._fillers[at].share)

    def guess(self, values: Floats) -> Floats:
        """Return the values with best guesses for the missing ones."""
        are_fitted = values.shape == self._values.shape and np.array_equal(values, self._values, equal_nan=True)
        return self.second._pass(values, self.second._filled if are_fitted else self._pass(values, values))

    def draw(self, seed: int, values: Floats) -> Floats:
        """Return the values with draws for the missing ones. One pass will do, as no model sees a guess."""
        return self._pass(values, values, seed)

    def _pass(self, values: Floats, start: Floats, seed: int | None = None) -> Floats:
        filled, content = start.copy(), 0 if seed is None else int(row_hashes(np.nan_to_num(values)).sum())
        for at in self.incomplete(values):
            missing, (others, model) = np.isnan(values[:, at]), self.model(at)
            for rule in self._settings.exclusions:
                missing &= rule.column != at or ~np.isin(filled[:, rule.cause], rule.values)
            given = filled[np.ix_(missing, others)]
            if seed is None:
                filled[missing, at] = model.guess(given)
            else:  # every partition resamples the donors alike, and picks among them in its own way
                picks = np.random.default_rng([seed, at, content])
                filled[missing, at] = model.draw(given, np.random.default_rng([seed, at]), picks)
        return filled
