_target_: nutmeg_pyro.SymmetricDirichlet
concentration: 1.0
diagonal: 2.0
