_target_: pyro.distributions.Normal
loc: 0.0
scale: 1.0
