# @package _global_
# Section 6 of the paper.
defaults:
  - override /data: popquorn
  - override /trainer: modernbert

output_dir: outputs/downstream  # fixed, so that running it again resumes fine-tuning
experiment:
  name: downstream
  tasks: [offensiveness, politeness]
  demographics: [gender, age, race, education]
  methods:
    - no_aggregation
    - majority_vote
    - majority_vote_per_subpopulation
    - mace
    - nutmeg
    - coupled_nutmeg
    - graded_nutmeg  # trains on its share_ columns
