"""Tables to try things on."""

from nearkin.datasets.mixed import make_mixed
from nearkin.datasets.penguins import load_penguins

__all__ = ["load_penguins", "make_mixed"]
