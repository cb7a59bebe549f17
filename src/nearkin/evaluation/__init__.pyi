from .comparison import Comparison
from .experiment import compare
from .norms import neighbor_counts, relative_contrast
from .recovery import recovery_by_norm
from .screening import cramers_v

__all__ = ["Comparison", "compare", "cramers_v", "neighbor_counts", "recovery_by_norm", "relative_contrast"]
