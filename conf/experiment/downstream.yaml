# @package _global_
# Which labels train the better classifier: section 6 of the paper, on POPQUORN or any file.
defaults:
  - override /data: popquorn
  - override /aggregator: nutmeg
  - override /trainer: modernbert

output_dir: outputs/downstream  # fixed, so that running it again resumes
trainer:
  validate_on: trusted
experiment:
  name: downstream
  folds: 5  # null uses the data's own split, which for POPQUORN is the paper's
  spam: [0.0]  # shares of the annotators who are made to answer at random
  tasks: [offensiveness, politeness]  # POPQUORN only
  demographics: null  # columns to group by; by default POPQUORN's four, or data.subpopulation
  # A model with shares trains on them, and the rest on trainer.targets, unless /TARGETS follows.
  methods:
    - no_aggregation
    - majority_vote
    - majority_vote_per_subpopulation
    - mace
    - nutmeg
    - coupled_nutmeg
    - graded_nutmeg
    - hierarchical_nutmeg
