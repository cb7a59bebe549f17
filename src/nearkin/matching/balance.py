"""How alike the cases and their controls are, column by column."""

from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.engine.runtime.memory import require_memory
from nearkin.matching.covariates import Quantity, Sample, Shares, lines_of
from nearkin.table import Schema, Table
from nearkin.table.compounds import COMPOUND_KINDS

Columns: TypeAlias = dict[str, NDArray[Any]]

MOST_SMD = 0.1  # the usual limit of a standardised difference that can be neglected
_MOST_LEVELS = 200  # of one column, in a model


class Balance:
    """The lines of the balance table, for a table of `size` cases and then the pool."""

    def __init__(self, parts: list[Quantity | Shares], size: int, rows: int) -> None:
        self._parts, self.size, self._rows = parts, size, rows
        self._ends = np.cumsum([len(part.levels) for part in self._parts])[:-1]
        self._all = Sample(slice(size)), Sample(slice(size, None))
        self._means, variances = self._moments(self._all)
        self._spreads = np.sqrt(variances.mean(axis=0))

    @classmethod
    def of(cls, table: Table, schema: Schema, size: int) -> Self:
        """Read the columns that a schema uses, and of a set whether it has each label."""
        fields = schema.spreading(COMPOUND_KINDS).compared
        places = schema.locate(table, [field.columns[0] for field in fields])
        columns = zip(fields, places, schema.values(table, fields), strict=True)
        parts = [part for field, at, values in columns for part in lines_of(field, table.column(at), values)]
        return cls(parts, size, len(table))

    def __len__(self) -> int:
        return len(self._spreads)

    @property
    def levels(self) -> Ints:
        """For each line, the number of levels that it is one of."""
        return np.array([len(part.levels) for part in self._parts for _ in part.levels])

    def take(self, cases: Ints, controls: Ints) -> "Balance":
        """Return the lines of some rows."""
        rows = np.append(cases, controls)
        parts = [
            part._replace(values=part.values[rows])
            if isinstance(part, Quantity)
            else part._replace(codes=part.codes[rows])
            for part in self._parts
        ]
        return Balance(parts, len(cases), len(rows))

    def with_distributions(self) -> "Balance":
        """Return these lines, and after them some for the distribution of each quantity."""
        added = [line for part in self._parts if isinstance(part, Quantity) for line in part.distribution(self.size)]
        return Balance([*self._parts, *added], self.size, self._rows)

    def _moments(self, samples: Iterable[Sample]) -> Floats:
        """Return the means and the variances, each by (sample, line)."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.stack([np.hstack([part.moments(sample) for part in self._parts]) for sample in samples], axis=1)

    def _matched(self, cases: Ints, pool_weights: Floats) -> tuple[Sample, Sample]:
        controls = np.flatnonzero(pool_weights > 0)
        return Sample(cases), Sample(self.size + controls, pool_weights[controls])

    def _standardised(self, means: Floats) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(means[0] == means[1], 0.0, (means[0] - means[1]) / self._spreads)

    def differences(self, cases: Ints, pool_weights: Floats) -> Floats:
        """Return each line's standardised difference between some cases and the weighted pool."""
        return self._standardised(self._moments(self._matched(cases, pool_weights))[0])

    def contrast(self, cases: Ints, others: Ints) -> tuple[Floats, Floats]:
        """Return the means of two sets of cases by (set, line), and their standardised differences."""
        means = self._moments([Sample(cases), Sample(others)])[0]
        return means, self._standardised(means)

    def table(self, cases: Ints, pool_weights: Floats, *, shapes: bool) -> Columns:
        """Return the balance table. The shapes of the distributions take a sort of each column."""
        matched = self._matched(cases, pool_weights)
        table: Columns = {
            "column": np.array([str(part.column) for part in self._parts for _ in part.levels], object),
            "level": np.array([level for part in self._parts for level in part.levels], object),
        }
        for when, means in ("before", self._means), ("after", self._moments(matched)[0]):
            table |= {f"cases_{when}": means[0], f"pool_{when}": means[1], f"smd_{when}": self._standardised(means)}
        table["imbalanced"] = np.abs(table["smd_after"]) > MOST_SMD
        for when, samples in [("before", self._all), ("after", matched)] if shapes else []:
            with np.errstate(invalid="ignore", divide="ignore"):
                ratios, greatest = np.hstack([part.shapes(*samples) for part in self._parts])
            table |= {f"variance_ratio_{when}": ratios, f"ks_{when}": greatest}
        return table

    def weighted_sum(self, weights: Floats) -> Floats:
        """Return for each row the weighted sum of its lines, each in standard deviations from the cases' mean."""
        factors = np.divide(weights, self._spreads, out=np.zeros(len(weights)), where=self._spreads > 0)
        total, centres = np.zeros(self._rows), np.split(np.nan_to_num(self._means[0]), self._ends)
        for part, own, centre in zip(self._parts, np.split(factors, self._ends), centres, strict=True):
            if own.any():
                total += part.weighted_sum(own, centre)
        return total

    def design(self) -> Floats:
        """Return the standardised lines by (row, line), for a model. Of very many levels, the commonest have one."""
        shares, lines = (
            np.split(self._means.sum(axis=0), self._ends),
            np.split(np.arange(len(self)), self._ends),
        )
        kept = np.hstack([own[np.argsort(-share)[:_MOST_LEVELS]] for own, share in zip(lines, shares, strict=True)])
        require_memory(32 * self._rows * len(kept), f"{len(kept):,} levels and numbers", "Use fewer covariates.")
        return np.array([self.weighted_sum(1.0 * (np.arange(len(self)) == line)) for line in np.sort(kept)]).T


def imbalances(balance: Columns) -> dict[str, int]:
    """Return the worst line of each imbalanced column, worst first."""
    worst = dict[str, int]()
    for line in np.argsort(-np.abs(balance["smd_after"]), kind="stable")[: balance["imbalanced"].sum()]:
        worst.setdefault(balance["column"][line], int(line))
    return worst
