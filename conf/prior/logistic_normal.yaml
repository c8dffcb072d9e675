_target_: nutmeg_pyro.LogisticNormal
scale: 1.0
diagonal: 2.0  # used on matrices only
