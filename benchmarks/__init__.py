"""Time nearkin beside its peers. Run `make bench`, or `make bench ONLY="search matrices"`."""
