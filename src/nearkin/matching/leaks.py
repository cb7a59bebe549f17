"""Judge whether synthetic rows come closer to the real ones than other real rows do."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from nearkin.arrays import Floats, Ints

_MOST_RATIO = 0.5  # of a near-copy
NEAR_BY_CHANCE = 0.01  # the share of real rows that may be near-copies of others
_FALSE_ALARMS = 0.001  # of each test
_BEYOND_CHANCE = 3.1  # standard errors, which is as rare


class Count(NamedTuple):
    """How many of some rows have a property."""

    found: int
    rows: int

    @property
    def share(self) -> float:
        """The one over the other."""
        return self.found / max(1, self.rows)

    def exceeds(self, chance: "Count") -> bool:
        """Tell whether the share is above another sample's by more than luck."""
        all_found, own_part = self.found + chance.found, self.rows / (self.rows + chance.rows)
        return self.found > 0 and bool(bdtrc(self.found - 1, all_found, own_part) < _FALSE_ALARMS)


class Closer(NamedTuple):
    """How many synthetic rows have their single closest record in each table, and the sizes of those."""

    to_real: int
    to_holdout: int
    real: int
    holdout: int


def sample_of(real: int, synthetic: int) -> Ints:
    """Return the real rows that show what is chance."""
    size = min(real, max(200, min(synthetic, 2000)))
    return np.arange(size) * real // size


def near_copy_limit(ratios: Floats) -> float:
    """Return the ratio that a near-copy is below, given those of real rows among the other real rows."""
    ordered = np.sort(ratios[ratios > 0])
    return min(_MOST_RATIO, float(ordered[int(NEAR_BY_CHANCE * len(ordered))])) if len(ordered) else _MOST_RATIO


def judge(copies: tuple[Count, Count], near: tuple[Count, Count], closer: Closer | None) -> tuple[bool, str]:
    """Return whether there is a leak, and the verdict. Each count comes with the same among the real rows."""
    findings = [_on_copies(*copies), _on_near_copies(*near), *_on_holdout(closer)]
    if leaks := any(leak for leak, _ in findings):
        start = "The synthetic table leaks real records."
    else:
        start = "No leak was found, which doesn't prove privacy."
    return leaks, " ".join([start, *(sentence for _, sentence in findings)])


def _on_copies(count: Count, chance: Count) -> tuple[bool, str]:
    if not count.found:
        return False, f"None of the {count.rows:,} synthetic rows is an exact copy."
    start = f"Exact copies: {count.found:,} of {count.rows:,} synthetic rows ({count.share:.1%})"
    if not chance.found:
        return True, f"{start}, while no two real rows are equal."
    return count.exceeds(chance), f"{start}, while {chance.share:.1%} of the real rows equal another."


def _on_near_copies(count: Count, chance: Count) -> tuple[bool, str]:
    if not count.found:
        return False, "There are no near-copies."
    return count.exceeds(chance), (
        f"Near-copies, which are far closer to one record than to any other: {count.found:,} ({count.share:.1%} of "
        f"the rows that are no copies), while up to {NEAR_BY_CHANCE:.0%} would be chance."
    )


def _on_holdout(closer: Closer | None) -> Iterator[tuple[bool, str]]:
    if closer is None:
        yield False, "A holdout would also show fainter leaks."
    elif untied := closer.to_real + closer.to_holdout:
        share, chance = closer.to_real / untied, closer.real / (closer.real + closer.holdout)
        # The real rows are a sample too, so no number of synthetic ones makes the share exact.
        error = math.sqrt(chance * (1 - chance) * (1 / untied + 1 / (closer.real + closer.holdout)))
        sentence = (
            f"Where one record is the closest, it is from the real table for {share:.1%}; chance is {chance:.1%}."
        )
        yield share > chance + _BEYOND_CHANCE * error, sentence
