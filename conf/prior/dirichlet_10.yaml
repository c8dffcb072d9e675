_target_: nutmeg_pyro.SymmetricDirichlet
concentration: 10.0
diagonal: null
