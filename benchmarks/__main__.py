"""Run the suites that are named, or all. A suite is a module of `suites` whose `run()` yields results."""

import compileall
import importlib
import pkgutil
import sys
import warnings

import nearkin
from benchmarks import suites
from benchmarks.harness import describe_machine, print_table

warnings.simplefilter("ignore", nearkin.NearkinWarning)
known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No suite {', '.join(unknown)}. Choose from {', '.join(known)}.")
compileall.compile_dir(nearkin.__path__[0], quiet=1)  # pip does so for the peers, but not for an editable install
print(describe_machine())
for name in sys.argv[1:] or known:
    suite = importlib.import_module(f"benchmarks.suites.{name}")
    print(f"\n## {suite.__doc__.splitlines()[0]}\n")
    print_table(suite.run())
