defaults:
  - auto
  - _self_

method: pyro  # stock SVI and TraceEnum_ELBO
