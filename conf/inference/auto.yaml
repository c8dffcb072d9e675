method: auto  # the natural step where it is valid, SVI elsewhere
restarts: 0
max_steps: null  # the defaults of these two depend on the method
tolerance: null
learning_rate: 0.2  # SVI only
