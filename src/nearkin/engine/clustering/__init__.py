"""The algorithms of clustering. Like the rest of the engine, they see nothing but arrays."""
