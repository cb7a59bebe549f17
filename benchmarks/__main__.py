"""Run the suites that are named, or all. A suite is a module of `suites` whose `run()` yields results."""

import importlib
import pkgutil
import sys
import warnings

from benchmarks import suites
from benchmarks.harness import describe_machine, print_table
from nearkin import NearkinWarning

warnings.simplefilter("ignore", NearkinWarning)
known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No suite {', '.join(unknown)}. Choose from {', '.join(known)}.")
print(describe_machine())
for name in sys.argv[1:] or known:
    suite = importlib.import_module(f"benchmarks.suites.{name}")
    print(f"\n## {suite.__doc__.splitlines()[0]}\n")
    print_table(suite.run())
