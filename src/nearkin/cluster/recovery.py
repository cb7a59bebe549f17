"""How well clusters recover known classes."""

from collections.abc import Sized
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Ints
from nearkin.cluster.inputs import read_labels
from nearkin.engine.runtime.memory import require_memory
from nearkin.messages import NearkinError, check_choice
from nearkin.report.page import notebook_view


class Recovery(float):
    """The share of rows that are in a cluster of their own class: a number that also says how it came about.

    Attributes:
        confusion: The number of rows of each class (down) in each cluster (across).
        classes: The sorted classes.
        clusters: The sorted clusters.
        class_of: The class of each cluster that has one.

    Examples:
        >>> recovery = nk.class_recovery(["a", "a", "b", "b"], [1, 1, 0, 1])
        >>> recovery.confusion
        array([[0, 2],
               [1, 1]])
    """

    confusion: Ints
    classes: NDArray[Any]
    clusters: NDArray[Any]
    class_of: dict[Any, Any]

    @property
    def score(self) -> float:
        """The share as a plain number."""
        return float(self)

    def _repr_html_(self) -> str:
        counts = {f"cluster {cluster}": column for cluster, column in zip(self.clusters, self.confusion.T, strict=True)}
        lead = f"{self:.1%} of the rows are in a cluster of their own class."
        return notebook_view(lead, {"class": self.classes} | counts)


def class_recovery(y: Any, labels: Any, *, method: Literal["matching", "purity"] = "matching") -> Recovery:
    """Return the share of the rows whose cluster stands for their class, with the confusion matrix.

    Args:
        y: Each row's class.
        labels: Each row's cluster.
        method: "matching" pairs clusters and classes one to one, as well as can be. With "purity", each cluster
            stands for its most frequent class.

    Examples:
        >>> float(nk.class_recovery(["a", "a", "b", "b"], [1, 1, 0, 1]))
        0.75
    """
    from scipy.optimize import linear_sum_assignment  # slow to load, and only needed here

    check_choice("method", method, ["matching", "purity"])
    if not isinstance(y, Sized) or isinstance(y, str):
        raise NearkinError(f"`y` must have a value for each row, but is {y!r}.")
    if not len(y):
        raise NearkinError("There are no rows whose classes could be recovered.")
    (classes, class_codes), (clusters, codes) = read_labels(y, len(y), "y"), read_labels(labels, len(y))
    shape = len(classes), len(clusters)
    what = f"The confusion matrix of {shape[0]:,} classes and {shape[1]:,} clusters"
    require_memory(16 * shape[0] * shape[1], what, "Check that neither is an identifier.")
    confusion = np.bincount(class_codes * shape[1] + codes, minlength=shape[0] * shape[1]).reshape(shape)
    if method == "purity":
        across, down = np.arange(shape[1]), confusion.argmax(axis=0)
    else:
        across, down = linear_sum_assignment(confusion.T, maximize=True)
    result = Recovery(confusion[down, across].sum() / len(codes))
    result.confusion, result.classes, result.clusters = confusion, classes, clusters
    result.class_of = dict(zip(clusters[across].tolist(), classes[down].tolist(), strict=True))
    return result
