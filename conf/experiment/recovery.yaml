# @package _global_
# Section 4 of the paper.
defaults:
  - override /data: synthetic
  - override /aggregator: nutmeg

output_dir: outputs/recovery  # fixed, so that running it again resumes
experiment:
  name: recovery
  # hierarchical_nutmeg and graded_nutmeg can be added; each takes longer than all these together.
  aggregators: [majority_vote, dawid_skene, lfc, bcc, mace, nutmeg, coupled_nutmeg]
  seeds: [0]
  divisiveness: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
  spam_rate: [0.0, 0.05, 0.1, 0.15, 0.2, 0.25]
