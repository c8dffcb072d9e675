# @package _global_
defaults:
  - override /data: synthetic
  - override /aggregator: nutmeg

experiment:
  name: synthetic
