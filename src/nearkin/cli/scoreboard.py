"""Keep score of predictions whose true targets are at hand, beside those that ignore the row."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Flags, Floats, Ints
from nearkin.messages import counted

_LEAST_PROBABILITY = 1e-15


class Scoreboard:
    """Collects a few numbers for each row, a block at a time. The baseline is the classes' shares, or the mean."""

    def __init__(self, baseline: Floats) -> None:
        self._baseline, self._parts = baseline, defaultdict[str, list[Floats]](list)

    def _add(self, **columns: NDArray[Any]) -> None:
        for name, values in columns.items():
            self._parts[name].append(values.copy())  # a view would keep its whole block alive

    def add_numbers(self, truth: Floats, predicted: Floats, intervals: Floats | None) -> None:
        """Score some rows."""
        self._add(truth=truth, error=predicted - truth)
        if intervals is not None:
            self._add(covered=(intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))

    def add_classes(self, truth: Ints, probabilities: Floats, sets: Flags | None) -> None:
        """Score some rows. A class that no fitted row has is -1."""
        own = np.arange(len(truth)), truth
        self._add(truth=truth, right=probabilities.argmax(axis=1) == truth, last=probabilities[:, -1])
        self._add(probability=probabilities[own] * (truth >= 0))
        if sets is not None:
            self._add(covered=sets[own] & (truth >= 0))

    def lines(self) -> Iterator[str]:
        """Say how good the predictions were, if any could be scored."""
        scores = {name: np.concatenate(parts) for name, parts in self._parts.items()}
        if len(truth := scores.get("truth", ())):
            rows = f"on the {counted(len(truth), 'row')} with a target"
            yield from (self._of_classes if self._baseline.ndim else self._of_numbers)(scores, rows)
            if "covered" in scores:
                what = "sets" if self._baseline.ndim else "intervals"
                yield f"The {what} hold the truth in {scores['covered'].mean():.1%}."

    def _of_numbers(self, scores: dict[str, Floats], rows: str) -> Iterator[str]:
        truth, errors, blind = scores["truth"], scores["error"], self._baseline - scores["truth"]
        yield f"Mean absolute error {rows}: {abs(errors).mean():.4g} (always the mean: {abs(blind).mean():.4g})"
        if truth.std():
            ours, theirs = (1 - np.square(own).mean() / truth.var() for own in (errors, blind))
            yield f"R²: {ours:.3f} (always the mean: {theirs:.3f})"

    def _of_classes(self, scores: dict[str, Floats], rows: str) -> Iterator[str]:
        truth = scores["truth"].astype(np.int64)
        blind = np.mean(truth == self._baseline.argmax())
        yield f"Accuracy {rows}: {scores['right'].mean():.1%} (always the commonest class: {blind:.1%})"
        ours, theirs = (
            -np.log(np.maximum(own, _LEAST_PROBABILITY)).mean() + 0.0
            for own in (scores["probability"], np.append(self._baseline, 0)[truth])
        )
        yield f"Log loss: {ours:.3f} (always the classes' shares: {theirs:.3f})"
        if len(self._baseline) == 2 and set(np.unique(truth)) == {0, 1}:
            from sklearn.metrics import roc_auc_score  # slow to import

            yield f"AUC: {roc_auc_score(truth, scores['last']):.3f} (chance: 0.500)"
