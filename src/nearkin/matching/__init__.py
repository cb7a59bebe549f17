"""Pair like rows: cases with controls, and synthetic rows with the real ones that they resemble."""

from nearkin.matching.effect import Effect
from nearkin.matching.pairing import match
from nearkin.matching.privacy import ClosestRecords, closest_records
from nearkin.matching.results import Matching, Study

__all__ = ["ClosestRecords", "Effect", "Matching", "Study", "closest_records", "match"]
