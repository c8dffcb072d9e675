"""The posterior of one site each. `plan.py` says which site gets which."""
