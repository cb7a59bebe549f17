"""Find the nearest rows of tables that mix numbers, categories, dates and missing values.

Names are imported when they are first used, so that `import nearkin` and `nearkin --help` stay quick. They are listed
in `__init__.pyi`.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
