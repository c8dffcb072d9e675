_target_: pyro.distributions.HalfNormal
scale: 1.0
