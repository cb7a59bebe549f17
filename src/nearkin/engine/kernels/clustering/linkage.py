"""Join clusters into a hierarchy."""

import math

from nearkin.arrays import Floats2D, Ints, Ints1D
from nearkin.engine.clustering.linkage import AVERAGE, COMPLETE, Chain, Edges
from nearkin.engine.compile.decorators import inlined, kernel
from nearkin.engine.kernels.simd.scalar import nonneg


@kernel
def fill_linkage_matrix(edges: Edges, parents: Ints1D, out: Floats2D) -> None:
    """Write a line of SciPy's linkage matrix for each of a tree's sorted edges. Each node starts as its own parent."""
    leaves = len(out) + 1
    for at in range(len(out)):
        a, b = _root(parents, edges.a[at]), _root(parents, edges.b[at])
        parents[a] = parents[b] = leaves + at
        size = (out[a - leaves, 3] if a >= leaves else 1.0) + (out[b - leaves, 3] if b >= leaves else 1.0)
        out[at, 0], out[at, 1], out[at, 2], out[at, 3] = min(a, b), max(a, b), edges.weights[at], size


@inlined
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]  # path halving
        node = parents[node]
    return node


@kernel
def follow_chain(chain: Chain, method: int, length: int, first: int, stop: int, edges: Edges) -> int:
    """Make the joins from `first` to `stop`, given the length of the chain. Return its new length."""
    for join in range(first, stop):
        clusters = len(chain.sizes) - join
        if not length:
            chain.path[0], length = chain.active[0], 1
        while True:
            tip = chain.path[length - 1]
            before = chain.path[length - 2] if length > 1 else chain.active[int(chain.active[0] == tip)]
            nearest = _nearest(chain, clusters, tip, before)
            if length > 1 and nearest == before:
                break
            chain.path[length], length = nearest, length + 1
        length -= 2
        edges.a[join], edges.b[join], edges.weights[join] = tip, before, chain.distances[_slot(chain, tip, before)]
        _join(chain, method, clusters, min(tip, before), max(tip, before))
    return length


@inlined
def _slot(chain: Chain, a: int, b: int) -> int:
    return nonneg(chain.offsets[nonneg(min(a, b))] + max(a, b))


@inlined
def _nearest(chain: Chain, clusters: int, tip: int, favoured: int) -> int:
    """Return the cluster nearest to the tip. The favoured one wins a tie, or the chain might go round in a circle."""
    nearest, least = favoured, chain.distances[_slot(chain, tip, favoured)]
    for other in chain.active[:clusters]:
        if other != tip and chain.distances[_slot(chain, tip, other)] < least:
            nearest, least = other, chain.distances[_slot(chain, tip, other)]
    return nearest


@inlined
def _join(chain: Chain, method: int, clusters: int, a: int, b: int) -> None:
    """Let a stand for both clusters, with the distances of Lance and Williams (1967)."""
    distances, size_a, size_b, kept = chain.distances, chain.sizes[a], chain.sizes[b], 0
    between = distances[_slot(chain, a, b)]
    for other in chain.active[:clusters]:
        if other != a and other != b:
            to_a, to_b, size = distances[_slot(chain, a, other)], distances[_slot(chain, b, other)], chain.sizes[other]
            if method == AVERAGE:
                joint = (size_a * to_a + size_b * to_b) / (size_a + size_b)
            elif method == COMPLETE:
                joint = max(to_a, to_b)
            else:
                squares = (size_a + size) * to_a * to_a + (size_b + size) * to_b * to_b - size * between * between
                joint = math.sqrt(squares / (size_a + size_b + size))
            distances[_slot(chain, a, other)] = max(joint, min(to_a, to_b))  # as it is, but for rounding
        chain.active[kept] = other
        kept += other != b
    chain.sizes[a] += size_b
