# @package _global_
# Label new texts with a trained classifier.
experiment:
  name: predict
  model: ???  # the model folder of a training run

data:
  path: ???
  text: text
  item: null  # a column of IDs to carry over
  encoding: utf-8
  delimiter: null
  sheet: null
