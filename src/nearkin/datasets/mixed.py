"""Made-up tables whose useful columns are known."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.checks import check_positive
from nearkin.engine.runtime.memory import require_memory
from nearkin.messages import NearkinError
from nearkin.table import Frame, FrameLibrary, build_table


def make_mixed(
    n_rows: int = 500,
    *,
    numeric: int = 3,
    nominal: int = 3,
    noise_numeric: int = 0,
    noise_nominal: int = 0,
    n_categories: int = 8,
    n_classes: int = 2,
    separation: float = 1.0,
    shuffle_labels: bool = True,
    missing: float = 0.0,
    library: FrameLibrary = "polars",
    random_state: Any = None,
) -> tuple[Frame, NDArray[np.int64]]:
    """Return a table of numbers and categories, and a class for each row. The classes are equally common.

    Each column starts as a normal variable, whose mean depends on the class unless it is noise. A nominal column is
    that variable cut into equally common categories, so it tells about as much as a numeric one.

    Args:
        n_rows: The number of rows.
        numeric: The number of informative numeric columns, named `num0`, `num1` and so on.
        nominal: The number of informative nominal columns, from `cat0`.
        noise_numeric: The number of numeric columns that are independent of the class, from `noise_num0`.
        noise_nominal: The number of such nominal columns, from `noise_cat0`.
        n_categories: How many values a nominal column has.
        n_classes: How many classes there are.
        separation: The difference between the means of neighbouring classes in a column, in standard deviations.
        shuffle_labels: Whether labels are assigned at random. If not, they sort in the order of the hidden variable.
        missing: The chance that a cell is missing.
        library: "polars", "pandas" or "pyarrow".
        random_state: A seed, for the same table each time.

    Examples:
        >>> X, y = nk.datasets.make_mixed(100, random_state=0)
        >>> X.shape, len(y)
        ((100, 6), 100)
    """
    counts = {"num": numeric, "cat": nominal, "noise_num": noise_numeric, "noise_cat": noise_nominal}
    if min(map(operator.index, counts.values())) < 0 or not any(counts.values()):
        raise NearkinError(f"The numbers of columns can't be negative, or all 0, as in {list(counts.values())}.")
    if not 2 <= operator.index(n_classes) <= operator.index(n_rows) or not 2 <= operator.index(n_categories) <= n_rows:
        raise NearkinError(f"n_classes and n_categories must each be from 2 to n_rows, which is {n_rows}.")
    if check_positive("missing", missing, zero=True) >= 1:
        raise NearkinError(f"missing is a share of the cells, below 1, not {missing!r}.")
    check_positive("separation", separation, zero=True)
    require_memory(32 * n_rows * sum(counts.values()), f"A table of {n_rows:,} rows", "Ask for fewer.")

    from sklearn.utils import check_random_state  # slow to import, and the penguins do without

    random = check_random_state(random_state)
    y = random.permutation(n_rows) % n_classes
    labels = np.array([f"v{code:0{len(str(n_categories - 1))}}" for code in range(n_categories)], object)
    columns = {}
    for prefix, count in counts.items():
        for number in range(count):
            means = random.permutation(n_classes) * (0 if prefix.startswith("noise") else separation)
            values = means[y] + random.normal(size=n_rows)
            if prefix.endswith("cat"):
                shuffled = random.permutation(labels)  # drawn either way, so that only the labels differ
                values = (shuffled if shuffle_labels else labels)[values.argsort().argsort() * n_categories // n_rows]
            values[random.random_sample(n_rows) < missing] = None  # which is NaN among numbers
            columns[f"{prefix}{number}"] = values
    return build_table(columns, library), y
