"""A column as a distance sees it: a summary of its values, and the rule that makes the engine's features of them."""
