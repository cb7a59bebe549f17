"""Where the rows are is a parameter: the protocols that estimators work through, and their form for one machine.

`nearkin.distributed` has their form for Dask, and `nearkin.sources` chooses between the two.
"""

from nearkin.rows.local import LocalRows
from nearkin.rows.protocols import NeighborIndex, Parts, Queries, Rows, Search, Shard, concatenated
from nearkin.rows.targets import Targets

__all__ = ["LocalRows", "NeighborIndex", "Parts", "Queries", "Rows", "Search", "Shard", "Targets", "concatenated"]
