# @package _global_
# Section 5 of the paper.
defaults:
  - override /data: synthetic
  - override /aggregator: nutmeg

output_dir: outputs/subpopulation_size  # fixed, so that running it again resumes
experiment:
  name: subpopulation_size
  aggregators: [mace, nutmeg, coupled_nutmeg]
  seeds: [0]
  minority_share: [0.1, 0.2, 0.3, 0.4, 0.5]
  annotations_per_item: [3, 5, 7, 9, 11, 13, 15]
