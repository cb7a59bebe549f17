"""Find the rows that don't fit their table, and the cells that are to blame."""

from nearkin.outliers.detector import OutlierDetector

__all__ = ["OutlierDetector"]
