defaults:
  - /prior@confusion_prior: dirichlet_diagonal
  - /prior@prevalence_prior: dirichlet
  - _self_

_target_: nutmeg_pyro.Bcc
