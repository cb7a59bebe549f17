"""Experiments that tell which distance suits a table."""

from nearkin.evaluation.comparison import Comparison
from nearkin.evaluation.experiment import compare
from nearkin.evaluation.screening import cramers_v

__all__ = ["Comparison", "compare", "cramers_v"]
