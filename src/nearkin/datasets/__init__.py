"""Tables to try things on."""

from nearkin.datasets.penguins import load_penguins

__all__ = ["load_penguins"]
