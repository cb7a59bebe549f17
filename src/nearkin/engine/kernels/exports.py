"""The kernels that a library holds."""

from nearkin.engine.kernels.clustering.centres import (
    centres_from_sorted,
    centres_from_tally,
    find_bins,
    move_rows,
    split_by_cluster,
)
from nearkin.engine.kernels.clustering.gas import fill_ranks, pull_batch, pull_online
from nearkin.engine.kernels.clustering.linkage import fill_linkage_matrix, follow_chain
from nearkin.engine.kernels.clustering.pam import evaluate_swaps, rank_medoids, try_swaps
from nearkin.engine.kernels.clustering.points import assign_nearest, fill_from_centres, fill_to_own, list_expired
from nearkin.engine.kernels.clustering.prefilter import assign_float32, fill_float32_tiles
from nearkin.engine.kernels.clustering.silhouette import fill_mean_distances
from nearkin.engine.kernels.interp import interpolate
from nearkin.engine.kernels.layout import transpose_rows
from nearkin.engine.kernels.learning import add_decayed, add_gradient
from nearkin.engine.kernels.matching.assignment import fill_slots
from nearkin.engine.kernels.matching.scan import scan_pool_block
from nearkin.engine.kernels.pairwise import fill_matrix, fill_paired, mirror_matrix, register_doubles
from nearkin.engine.kernels.search.kernel import search_block
from nearkin.engine.kernels.search.prefilter32.tree import fill_tree32
from nearkin.engine.kernels.search.radius import copy_lists, merge_lists
from nearkin.engine.kernels.search.scan.codes import bin_parts
from nearkin.engine.kernels.search.scan.int16 import fill_int16_rows
from nearkin.engine.kernels.search.scan.sets import slice_word
from nearkin.engine.kernels.search.split import split_nodes
from nearkin.engine.kernels.search.tree import find_home_leaves, fit_boxes, fit_key_boxes
from nearkin.engine.kernels.votes import (
    average_votes,
    find_base_shares,
    find_kth_distances,
    find_modes,
    share_votes,
    tally_classes,
)

__all__ = [
    "add_decayed",
    "add_gradient",
    "assign_float32",
    "assign_nearest",
    "average_votes",
    "bin_parts",
    "centres_from_sorted",
    "centres_from_tally",
    "copy_lists",
    "evaluate_swaps",
    "fill_float32_tiles",
    "fill_from_centres",
    "fill_int16_rows",
    "fill_linkage_matrix",
    "fill_matrix",
    "fill_mean_distances",
    "fill_paired",
    "fill_ranks",
    "fill_slots",
    "fill_to_own",
    "fill_tree32",
    "find_base_shares",
    "find_bins",
    "find_home_leaves",
    "find_kth_distances",
    "find_modes",
    "fit_boxes",
    "fit_key_boxes",
    "follow_chain",
    "interpolate",
    "list_expired",
    "merge_lists",
    "mirror_matrix",
    "move_rows",
    "pull_batch",
    "pull_online",
    "rank_medoids",
    "register_doubles",
    "scan_pool_block",
    "search_block",
    "share_votes",
    "slice_word",
    "split_by_cluster",
    "split_nodes",
    "tally_classes",
    "transpose_rows",
    "try_swaps",
]
