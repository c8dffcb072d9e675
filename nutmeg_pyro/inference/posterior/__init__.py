"""What a fit believes, and the questions asked of it."""

from functools import partial

from nutmeg_pyro.moved import find

__getattr__ = partial(find, "inference.posterior.sites")  # a released module had this name
