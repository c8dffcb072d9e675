_target_: nutmeg_pyro.LogitNormal
loc: 0.0
scale: 2.0
