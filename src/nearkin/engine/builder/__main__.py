"""`python -m nearkin.engine.builder [FORM ...]`: build these forms, or all that the tests use."""

import sys

from nearkin.engine.builder.libraries import build
from nearkin.engine.compile.targets import Target
from nearkin.engine.runtime.forms import CHECKED, this_platform, usable_forms

build([Target(this_platform(), form) for form in sys.argv[1:] or [*usable_forms(), CHECKED]])
