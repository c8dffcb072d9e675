_target_: nutmeg_pyro.MajorityVote
per_subpopulation: false
