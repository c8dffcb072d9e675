defaults:
  - /prior@competence_prior: beta
  - /prior@spam_prior: dirichlet_10
  - /prior@prevalence_prior: dirichlet
  - /prior@coupling_prior: dirichlet_diagonal
  - _self_

_target_: nutmeg_pyro.CoupledNutmeg
