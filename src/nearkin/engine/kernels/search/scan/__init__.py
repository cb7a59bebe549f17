"""Scan a run of rows with a cheap lower bound, where the tree's boxes no longer prune."""
