# @package _global_
defaults:
  - override /data: synthetic
  - override /aggregator: nutmeg

experiment:
  name: compare
  aggregators: [majority_vote, dawid_skene, mace, nutmeg, coupled_nutmeg, graded_nutmeg, hierarchical_nutmeg]
  subpopulations: null  # columns to try as the grouping; null among them tries none
  folds: 5
