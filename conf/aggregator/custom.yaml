# For a model of your own that takes other arguments than Nutmeg: add them with +aggregator.NAME=.
_target_: ???
