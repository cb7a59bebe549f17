"""Which of a column's two labels says that something is so."""

import re
from collections.abc import Sequence
from typing import Any

from nearkin.spellings import are_truths, truth_of

_YES = {"yes", "treated", "treatment", "treat", "case", "exposed", "intervention", "active"}
_NO = {"0", "no", "none", "control", "controls", "comparison", "placebo"}


def affirmed(labels: Sequence[Any]) -> Any:
    """Return the label that means yes or treated, or None if they don't tell, as 1 and 2 don't."""
    words = [str(label).strip().lower() for label in labels]
    if are_truths(set(words)) or set(words) <= {"0", "1"}:
        return next((label for label in labels if truth_of(label)), None)
    if len(words) != 2:
        return None
    first, second = (
        (word in _YES) - (word in _NO or bool(re.fullmatch(f"(non|not|no|un)[-_ ]?{re.escape(other)}", word)))
        for word, other in (words, words[::-1])
    )
    return None if first == second else labels[second > first]
