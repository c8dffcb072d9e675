defaults:
  - /prior@confusion_prior: dirichlet_strong_diagonal
  - /prior@prevalence_prior: dirichlet
  - _self_

_target_: nutmeg_pyro.Lfc
