"""Neural Gas, online and in batches."""

from typing import Any, Literal

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count, check_positive
from nearkin.cluster.centred import CentredClusterer
from nearkin.distances import Metric
from nearkin.engine.clustering.centres import Centring
from nearkin.engine.clustering.gas import OnlineGas, batch_epoch, decay
from nearkin.engine.clustering.lloyd import Clustering, assign_nonempty
from nearkin.engine.clustering.points import Assignment, Points
from nearkin.engine.clustering.seeds import draw
from nearkin.messages import NearkinError, check_choice


class NeuralGas(CentredClusterer):
    """Prototypes that every row pulls at, by their rank in distance. It depends less on its start than K-means.

    The distance only ranks. Numbers move towards means, and a category is the label with the largest share.

    Args:
        n_clusters: The number of prototypes. None of them ends without a row.
        metric: A distance or its name. "auto" is `ClusterDistance`. Class profiles have no centre.
        algorithm: "online" moves the prototypes after each drawn row, and "batch" after each pass over all rows.
        max_iter: The number of rows drawn (by default 10,000, or 500 a cluster if that is more) or of passes (30).
        learning_rate: The first and the last ε of the online algorithm.
        neighborhood: The first and the last λ, in ranks. By default, half of `n_clusters` (at most 10) and 0.01.
        init: "random" rows, "k-means++", or a table of prototypes.
        n_init: The number of starts, of which the best is kept. "auto" is 1.
        random_state: The seed of the starts and of the draws.
        n_jobs: The number of threads. None is all cores that the process may use. No result depends on it.

    Attributes:
        cluster_centers_: The prototypes, as a table like the fitted one.
        labels_: Each row's cluster.
        inertia_: The weighted sum of the p-th powers of the distances from the rows to their prototypes.
        n_iter_: The number of rows drawn, or of passes.
        metric_: The fitted distance.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.NeuralGas(2, random_state=0).fit(table).labels_
        array([0, 0, 0, 1, 1, 1])
    """

    _auto_starts = 1

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Metric = "auto",
        algorithm: Literal["online", "batch"] = "online",
        max_iter: int | None = None,
        learning_rate: tuple[float, float] = (0.5, 0.005),
        neighborhood: tuple[float, float] | None = None,
        init: Any = "random",
        n_init: int | Literal["auto"] = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.neighborhood = neighborhood
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("algorithm", self.algorithm, ["online", "batch"])
        self._steps()
        self._neighborhoods()
        if max(_ends("learning_rate", self.learning_rate)) > 1:
            raise NearkinError(
                f"learning_rate is the share of the way to a row, at most 1, not {self.learning_rate!r}."
            )

    def _steps(self) -> int:
        if self.max_iter is not None:
            return check_count("max_iter", self.max_iter)
        return 30 if self.algorithm == "batch" else max(10_000, 500 * self.n_clusters)

    def _neighborhoods(self) -> tuple[float, float]:
        if self.neighborhood is not None:
            return _ends("neighborhood", self.neighborhood)
        return min(self.n_clusters / 2, 10), 0.01  # a wider start only bunches the prototypes up, and takes longer

    def _cluster(self, space: Points, kept: Ints) -> Clustering:
        points, centring, given = self._prepare(space.subset(kept), means=True)

        def start(points: Points, rng: np.random.Generator) -> Clustering:
            centres = self._first_centres(points, given, rng)
            if self.algorithm == "online":
                centres = self._online(points, centring, centres, rng)
            else:
                for neighborhood in decay(self._neighborhoods(), self._steps()):
                    centres = batch_epoch(points, centring, centres, neighborhood)
            assignment = Assignment.empty(len(points), len(centres))
            centres = assign_nonempty(points, centres, assignment)
            return Clustering(centres, assignment.labels, points.to_own(centres, assignment.labels), self._steps())

        return self._best_start(points, start)

    def _online(self, points: Points, centring: Centring, centres: Floats, rng: np.random.Generator) -> Floats:
        gas, steps, running = OnlineGas(centring, centres), self._steps(), np.cumsum(centring.masses)
        for block in gas.blocks(steps):
            rates, neighborhoods = decay(self.learning_rate, steps, block), decay(self._neighborhoods(), steps, block)
            gas.update(draw(rng, running, len(rates)), rates, neighborhoods)
        return gas.centres


def _ends(what: str, given: Any) -> tuple[float, float]:
    if np.shape(given) != (2,):
        raise NearkinError(f"{what} must be a pair of its first and its last value, not {given!r}.")
    return check_positive(f"The first {what}", given[0]), check_positive(f"The last {what}", given[1])
