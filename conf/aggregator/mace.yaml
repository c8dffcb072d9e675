defaults:
  - /prior@competence_prior: beta
  - /prior@spam_prior: dirichlet_10
  - _self_

_target_: nutmeg_pyro.Mace
