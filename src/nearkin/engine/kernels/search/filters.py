"""Test nodes and rows against the conditions of a packet's queries."""

import math

from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.simd.f64 import Lanes, load, load_run, movemask, splat, transpose, where
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.state import SearchState


@step
def load_conditions(state: SearchState) -> None:
    """Give the packet its queries' groups and keys."""
    conditions, packet = state.filter, state.packet
    for lane in range(WIDTH if len(conditions.row_groups) else 0):
        packet.groups[lane] = conditions.query_groups[packet.members[lane]]
    if len(conditions.limits):
        transpose(conditions.query_keys, packet.members, packet.keys, 0)


@step
def have_equal_conditions(state: SearchState, a: int, b: int) -> bool:
    """Tell whether two queries may have the same rows."""
    conditions = state.filter
    same = not len(conditions.row_groups) or conditions.query_groups[a] == conditions.query_groups[b]
    for key in range(len(conditions.limits)):
        same &= conditions.query_keys[a, key] == conditions.query_keys[b, key]
    return bool(same)


@inlined
def lanes_allowed_into(state: SearchState, at: int, lanes: int) -> int:
    """Return the lanes, without those that may have none of a node's rows."""
    conditions, packet = state.filter, state.packet
    if not conditions.active:
        return lanes
    if len(conditions.node_groups) and conditions.node_groups[at] >= 0:
        lanes &= ~movemask(load_run(packet.groups, 0) == conditions.node_groups[at])
    for key in range(len(conditions.limits)):
        own, box, limits = load(packet.keys, key, 0), conditions.key_boxes[at, key], conditions.limits[key]
        lanes &= movemask((box[1] - own >= limits[0]) & (box[0] - own <= limits[1]))
    return lanes


@inlined
def penalty_of(state: SearchState, position: int) -> Lanes:
    """Return 0 in the lanes that may have a row, and infinity in the others."""
    conditions, packet, position = state.filter, state.packet, nonneg(position)
    penalty = splat(math.inf if len(conditions.mask) and not conditions.mask[position] else 0.0)
    if len(conditions.row_groups):
        penalty = where(load_run(packet.groups, 0) == conditions.row_groups[position], math.inf, penalty)
    for key in range(len(conditions.limits)):
        difference = conditions.row_keys[position, key] - load(packet.keys, key, 0)
        within = (difference >= conditions.limits[key, 0]) & (difference <= conditions.limits[key, 1])
        penalty = where(within, penalty, math.inf)
    return penalty
