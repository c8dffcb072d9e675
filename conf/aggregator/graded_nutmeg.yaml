defaults:
  - /prior@competence_prior: beta_mostly_honest
  - /prior@spam_prior: dirichlet_10
  - /prior@prevalence_prior: dirichlet_2
  - /prior@strictness_scale_prior: log_normal
  - /prior@shift_prior: normal
  - /prior@spread_prior: log_normal_narrow
  - _self_

_target_: nutmeg_pyro.GradedNutmeg
order: null  # text labels from lowest to highest
levels: 7
