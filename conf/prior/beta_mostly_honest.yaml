defaults:
  - beta
  - _self_

concentration1: 9.0
concentration0: 1.0
