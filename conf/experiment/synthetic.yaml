# @package _global_
defaults:
  - override /data: synthetic

experiment:
  name: synthetic
