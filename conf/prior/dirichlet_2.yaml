_target_: nutmeg_pyro.SymmetricDirichlet
concentration: 2.0
diagonal: null
