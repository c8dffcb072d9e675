defaults:
  - auto
  - _self_

method: natural
