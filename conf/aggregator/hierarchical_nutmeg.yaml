defaults:
  - /prior@prevalence_prior: dirichlet_3
  - /prior@manner_prior: dirichlet_2
  # The defaults of these three depend on the scale and the labels.
  - /prior@move_prior: null
  - /prior@kind_prior: null
  - /prior@lean_prior: null
  - _self_

_target_: nutmeg_pyro.HierarchicalNutmeg
scale: auto  # ordered, unordered, or auto to let the answers choose
order: null  # text labels from lowest to highest
