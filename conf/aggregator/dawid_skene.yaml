defaults:
  - /prior@confusion_prior: dirichlet
  - /prior@prevalence_prior: dirichlet
  - _self_

_target_: nutmeg_pyro.DawidSkene
