"""Exact search: the data structures, and the code that builds them and calls the search kernel."""
