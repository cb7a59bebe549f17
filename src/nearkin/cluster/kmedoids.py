"""K-medoids by FasterPAM, on the whole matrix or, for more rows, on samples and then on all rows."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import Tags

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count, check_overlap
from nearkin.cluster.base import Clusterer
from nearkin.cluster.inputs import is_precomputed, read_matrix, read_weights
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing
from nearkin.engine.clustering.lloyd import Clustering
from nearkin.engine.clustering.pam import Medoids
from nearkin.engine.clustering.points import Points
from nearkin.engine.clustering.precomputed import Precomputed
from nearkin.engine.clustering.seeds import Space, sample_rows
from nearkin.engine.plan import any_missing
from nearkin.engine.runtime.threads import run_blocks
from nearkin.messages import NearkinError, NearkinTypeError
from nearkin.rows import Rows
from nearkin.table import Field, Table, TableLike
from nearkin.table.frames import is_dask

_WHOLE_MATRIX_UP_TO = 3000  # rows
_MOST_COMPLETE = 0.1  # the share of a cluster's rows that may stand for it, at least


class KMedoids(Clusterer):
    """Clusters around rows of the table, chosen to minimise the sum of the distances to them. Takes any distance.

    Where values are missing, a medoid is among the most complete tenth of a cluster's rows.

    Args:
        n_clusters: The number of clusters. None of them is ever empty.
        metric: A distance, its name, or "precomputed" for a matrix from each row to each fitted row. "auto" is
            `ClusterDistance`.
        init: "k-medoids++", "random", or the positions of the rows to start from.
        n_init: The number of starts, of which the best is kept. "auto" is 5. Given rows are one start.
        max_iter: The most rounds of swaps in one start.
        sample_size: The most rows whose matrix is held. Of more, each start takes a sample, and the best is then
            refined on all rows. By default, tables of up to 3,000 rows are taken whole.
        min_overlap: Where a distance skips missing values, a medoid that has under this share of a row's observed
            weight has nothing to compare with it. Without that, a nearly empty row would be close to all.
        random_state: The seed of the starts and samples.
        n_jobs: The number of threads. None is all cores that the process may use. No result depends on it.

    Attributes:
        medoid_indices_: The position of each cluster's medoid.
        cluster_centers_: Those rows, as a table like the fitted one; None for precomputed distances.
        labels_: Each row's cluster.
        inertia_: The weighted sum of the distances from the rows to their medoids.
        n_iter_: The rounds of swaps that the result took.
        metric_: The fitted distance.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> sorted(nk.KMedoids(2, metric="gower", random_state=0).fit(table).medoid_indices_.tolist())
        [1, 4]
    """

    _auto_starts = 5
    medoid_indices_: Ints

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Metric = "auto",
        init: Any = "k-medoids++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 100,
        sample_size: int | None = None,
        min_overlap: float = 0.5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.min_overlap = min_overlap
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("max_iter", self.max_iter)
        if self.sample_size is not None and check_count("sample_size", self.sample_size) < self.n_clusters:
            raise NearkinError(f"sample_size={self.sample_size} can't hold n_clusters={self.n_clusters} medoids.")

    def _power(self) -> float:
        return 1.0

    def _min_overlap(self) -> float:
        return check_overlap(self.min_overlap)

    def _centre_values(self, table: Table) -> dict[Field, Floats]:
        schema = self.metric_.schema_
        counted = {field.name for field in self.metric_.columns_}
        fields = [field for field in schema.used if field.name in counted or field.name in table.names]
        return dict(zip(fields, schema.values(table.take(self.medoid_indices_), fields), strict=True))

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the distance and choose the medoids. Only some distances need y."""
        if not is_precomputed(self.metric):
            super().fit(X, y, sample_weight)
            if self._sampled is not None:
                self.medoid_indices_ = self._sampled[self.medoid_indices_]
            return self
        if is_dask(X):
            raise NearkinTypeError("Precomputed distances must be in memory. For a Dask table, name a distance.")
        self._check_parameters()
        matrix, self._sampled = read_matrix(X), None
        self._fit_space(Precomputed(matrix, read_weights(sample_weight, len(matrix))))
        self.cluster_centers_, self.n_features_in_ = None, len(matrix)
        for stale in ("metric_", "feature_names_in_"):  # of an earlier fit on a table
            self.__dict__.pop(stale, None)
        return self

    def _sample(self, rows: Rows) -> Ints | None:
        sample, given = super()._sample(rows), np.asarray(self.init)
        if sample is None or given.dtype.kind not in "iu":
            return sample
        return np.union1d(sample, given[(given >= 0) & (given < len(rows))])

    def _cluster(self, space: Space, kept: Ints) -> Clustering:
        places = kept if self._sampled is None else self._sampled[kept]
        given = None if isinstance(self.init, str) else self._given_rows(places)
        rows = space.subset(kept)
        whole = len(rows) <= (self.sample_size or max(_WHOLE_MATRIX_UP_TO, self._sample_size()))
        result = self._from_matrix(rows, given) if whole else self._from_samples(rows, given)
        if isinstance(rows, Points) and any_missing(rows.rows):
            result = self._completed(rows, result, whole)
        self.medoid_indices_ = kept[result.centres]
        return result._replace(centres=space.centres_at(self.medoid_indices_))

    def _given_rows(self, kept: Ints) -> Ints:
        """Return the positions of `init` among the kept rows."""
        given = np.asarray(self.init)
        if given.dtype.kind not in "iu" or given.shape != (self.n_clusters,) or not np.isin(given, kept).all():
            raise NearkinError(
                f"init must be 'k-medoids++', 'random', or the positions of {self.n_clusters} rows of positive weight."
            )
        return np.searchsorted(kept, given)

    def _sample_size(self) -> int:
        return self.sample_size or max(min(1000 + 20 * self.n_clusters, 6000), 2 * self.n_clusters)

    def _descend(
        self, space: Space, matrix: Floats, given: Ints | None, rng: np.random.Generator
    ) -> tuple[Medoids, int]:
        medoids = Medoids(space, self._seed_rows(space, rng) if given is None else given)
        return medoids, medoids.descend(matrix, self.max_iter)

    def _from_matrix(self, space: Space, given: Ints | None) -> Clustering:
        matrix = space.from_rows(np.arange(len(space)))
        starts = run_blocks(lambda rng: self._descend(space, matrix, given, rng), self._streams())
        best, rounds = min(starts, key=lambda start: start[0].loss)
        return best.result(rounds)

    def _from_samples(self, space: Space, given: Ints | None) -> Clustering:
        def start(rng: np.random.Generator) -> Ints:
            ids, weights = sample_rows(space, self._sample_size(), rng, given)
            sample = replace(space.subset(ids), weights=weights)
            first = None if given is None else np.searchsorted(ids, given)
            return ids[self._descend(sample, sample.from_rows(np.arange(len(ids))), first, rng)[0].positions]

        streams = self._streams()
        found = run_blocks(start, streams)
        best = min((Medoids(space, medoids) for medoids in found), key=lambda medoids: medoids.loss)
        best.try_rows(np.unique(found))
        return best.result(best.refine(self._sample_size(), streams[0], self.max_iter))

    def _completed(self, points: Points, found: Clustering, whole: bool) -> Clustering:
        """Search again among the most complete rows, if need be. A row with few values differs from few others."""
        missing, eligible = np.isnan(points.rows).sum(axis=1), np.zeros(len(points), np.bool_)
        firsts = found.centres.copy()
        for cluster in range(self.n_clusters):
            rows = np.flatnonzero(found.labels == cluster)
            rows = rows[missing[rows] <= np.quantile(missing[rows], _MOST_COMPLETE, method="lower")]
            eligible[rows], firsts[cluster] = True, rows[found.distances[rows].argmin()]
        if eligible[found.centres].all():
            return found
        medoids = Medoids(points, firsts, eligible)
        if whole:
            rounds = medoids.descend(points.from_rows(np.flatnonzero(eligible)), self.max_iter)
        else:
            rounds = medoids.refine(self._sample_size(), self._streams()[0], self.max_iter)
        return medoids.result(rounds)

    def _beside_centres(self, X: Table, metric: Metric | None = None) -> tuple[Any, Any]:
        if not is_precomputed(self.metric):
            return super()._beside_centres(X, metric)
        if metric is not None:
            raise NearkinError("A model of precomputed distances has no rows that another distance could compare.")
        matrix = read_matrix(X.native, self.n_features_in_, type(self).__name__)
        return Precomputed(matrix, np.ones(len(matrix))), self.medoid_indices_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if is_precomputed(self.metric):
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.string = False
        return tags
