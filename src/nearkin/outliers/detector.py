"""The estimator."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import OutlierMixin

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count, check_positive
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.clustering.canonical import Canonical
from nearkin.engine.clustering.points import INCOMPARABLE
from nearkin.engine.distinct import first_equal
from nearkin.engine.runtime.layout import by_row
from nearkin.engine.runtime.threads import limited_to, run_blocks, slices
from nearkin.engine.search.filters import Allowed
from nearkin.engine.search.index import Index
from nearkin.estimator import MetricEstimator
from nearkin.messages import NearkinError, Option
from nearkin.outliers.blame import Blame, blames
from nearkin.outliers.cells import Cells
from nearkin.outliers.reference import CALIBRATED_ROWS, reference_rows
from nearkin.sources import rows_of
from nearkin.table import Frame, Table, TableLike, as_table, tidy_table

_ROWS_AT_ONCE = 4096
_REMOTENESS = 1.5  # what it counts beside the cells' surprise
_FENCE, _LEAST_RANGE = 3.5, 1.5  # as Tukey's fence: so many interquartile ranges above the upper quartile


class OutlierDetector(OutlierMixin, MetricEstimator):
    """Score how strange each row is, and name the cells to blame.

    A score adds how far the row is from its nearest rows to how surprising its cells are. Each cell is judged by the
    rows that are most like its row in the columns that tell about that cell's column.

    Args:
        n_neighbors: How many rows judge a row or a cell. "auto" is 50, or a fifth of a short table.
        metric: A distance or its name. It also says which columns are used, and of which kinds they are.
        contamination: The share of the fitted rows that count as outliers. "auto" takes those whose score is far out.
        n_jobs: The number of threads. None is all cores that the process may use. No result depends on it.

    Attributes:
        outlier_scores_: The score of each fitted row. Higher is stranger.
        threshold_: The score above which a row is an outlier.
        offset_: Minus that, as in scikit-learn.
        metric_: The fitted distance.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> heavy = penguins[:1].with_columns(body_mass_g=37500)
        >>> model = nk.OutlierDetector().fit(penguins)
        >>> model.predict(heavy), model.explain(heavy)["column"][0]
        (array([-1]), 'body_mass_g')
    """

    def __init__(
        self,
        n_neighbors: int | Literal["auto"] = "auto",
        *,
        metric: Metric = "robust",
        contamination: float | Literal["auto"] = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.contamination = contamination
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Learn what is usual in a table, which may have outliers, and score its rows. Only some distances need y."""
        if self.contamination != "auto" and check_positive("contamination", self.contamination) > 0.5:
            raise NearkinError(f"contamination is a share of the rows, at most 0.5, not {self.contamination!r}.")
        self._fit_metric(rows_of(table := as_table(X)), y)
        if len(table) < 2:
            raise NearkinError(
                "A row is judged by the others, but the table has only ", Option("n_samples", 1), " row."
            )
        self._fields = self.metric_.columns_
        distinct = Canonical.of(self._values(table))
        features, chosen = self._encoder()(table)[distinct.firsts], reference_rows(distinct)
        self._reference, self._k = distinct.rows[chosen], self._neighbor_count(len(chosen))
        self._cells = Cells(self._fields, self._reference, self._k)
        self._index = Index(self.metric_.plan_, features[chosen])
        some = chosen[:CALIBRATED_ROWS]
        self._median, high = np.quantile(self._mean_distances(features[some], np.arange(len(some))), [0.5, 0.9])
        self._spread = max(high - self._median, 0.1 * self._median) or 1.0

        scores = self._scores(distinct.rows, features)
        self.outlier_scores_ = scores[distinct.inverse]
        if self.contamination == "auto":
            low, high = np.quantile(scores[chosen], [0.25, 0.75])
            self.threshold_ = float(high + _FENCE * max(high - low, _LEAST_RANGE))
        else:
            self.threshold_ = float(np.quantile(self.outlier_scores_, 1 - float(self.contamination)))
        self.offset_ = -self.threshold_
        return self

    def fit_predict(self, X: TableLike, y: Any = None) -> Ints:
        """Fit, and return -1 for each outlier and 1 for the other rows."""
        return np.where(self.fit(X, y).outlier_scores_ > self.threshold_, -1, 1)

    def score_samples(self, X: TableLike) -> Floats:
        """Return minus the rows' scores, as scikit-learn does: lower is stranger."""
        with limited_to(self.n_jobs):
            features = self._encoder()(table := as_table(X))
            return -self._scores(self._values(table), features)

    def decision_function(self, X: TableLike) -> Floats:
        """Return how far each row's score is below the threshold. Outliers are negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: TableLike) -> Ints:
        """Return -1 for each outlier, and 1 for the other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: TableLike, *, top: int = 3) -> Frame:
        """Return up to `top` cells of each row that don't fit it, the likeliest to be wrong first.

        The columns are `row` (its position in X), `column`, `value`, `usual`, `surprise`, and `reason`, such as
        "age 340, usually 31 to 45". A row in which no cell stands out has no line.
        """
        table = as_table(X)
        lines = [(*cell[:3], cell.usually, cell.surprise, str(cell)) for cell in self.blames(table, top=top)]
        return tidy_table(["row", "column", "value", "usual", "surprise", "reason"], lines, table.frame_library)

    def blames(self, X: TableLike, *, top: int = 3) -> list[Blame]:
        """Return the lines of `explain` as objects."""
        check_fitted(self, "threshold_")
        check_count("top", top)
        with limited_to(self.n_jobs):
            values = self._values(table := as_table(X))
            fields = dict(zip(self.metric_.schema_.locate(table, self._fields), self._fields, strict=True))
            return blames(self._cells, table, fields, values, first_equal(values, self._reference), top)

    def _neighbor_count(self, rows: int) -> int:
        if self.n_neighbors == "auto":
            return min(50, max(rows // 5, 5), rows - 1)
        return min(check_count("n_neighbors", self.n_neighbors), rows - 1)

    def _values(self, table: Table) -> Floats:
        return by_row(self.metric_.schema_.values(table, self._fields, type(self).__name__))

    def _mean_distances(self, features: Floats, own: Ints) -> Floats:
        distances = self._index.nearest(features, self._k, allowed=Allowed(own))[0]
        return np.nan_to_num(distances, nan=INCOMPARABLE).mean(axis=1)

    def _scores(self, values: Floats, features: Floats) -> Floats:
        own, scores = first_equal(values, self._reference), np.empty(len(values))  # no row vouches for itself

        def work(block: slice) -> None:
            surprise = np.logaddexp.reduce(self._cells.judge(values[block], own[block]).surprises, axis=1)
            remoteness = (self._mean_distances(features[block], own[block]) - self._median) / self._spread
            scores[block] = surprise - np.log(values.shape[1]) + _REMOTENESS * 2 * np.arcsinh(remoteness / 2)

        run_blocks(work, slices(len(values), _ROWS_AT_ONCE))
        return scores
