_target_: pyro.distributions.LogNormal
loc: 0.0
scale: 1.0
