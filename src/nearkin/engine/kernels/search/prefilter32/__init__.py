"""Candidate generation in float32, followed by exact re-ranking.

Unlike in approximate search, a bound on the rounding error then shows whether a true neighbour can have been dropped.
If so, the query starts again without the prefilter.
"""
