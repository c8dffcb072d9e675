defaults:
  - auto
  - _self_

method: svi
