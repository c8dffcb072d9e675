"""Label aggregation that removes spam and keeps each subpopulation's view."""

import lazy_loader

__version__ = "0.3.0"

# The names are listed in __init__.pyi. Each is imported on first use, as torch takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
