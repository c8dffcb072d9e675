_target_: pyro.distributions.Beta
concentration1: 0.5
concentration0: 0.5
validate_args: false  # the model checks its priors, and names the one at fault
