# @package _global_
# Test the attributes, fit the recommended model, check it, and write tables and figures for a paper.
defaults:
  - override /data: file

experiment:
  name: analyze
