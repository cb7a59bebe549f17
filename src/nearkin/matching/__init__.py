"""Pair the rows of two tables: cases with controls, and synthetic rows with the real ones that they resemble."""

from nearkin.matching.pairing import Matching, match
from nearkin.matching.privacy import ClosestRecords, closest_records

__all__ = ["ClosestRecords", "Matching", "closest_records", "match"]
