"""Experiments that tell which distance suits a table."""

from nearkin.evaluation.comparison import Comparison
from nearkin.evaluation.experiment import compare
from nearkin.evaluation.norms import neighbor_counts, relative_contrast
from nearkin.evaluation.recovery import recovery_by_norm
from nearkin.evaluation.screening import cramers_v

__all__ = ["Comparison", "compare", "cramers_v", "neighbor_counts", "recovery_by_norm", "relative_contrast"]
