# The keywords of nm.simulate, at the paper's settings.
_target_: nutmeg_pyro.simulate
n_items: 500
n_annotators: 150
n_labels: 2
shares: [0.8, 0.2]
annotations_per_item: 5
max_items_per_annotator: null  # a fifth above the average load: 20 here
spam_rate: 0.1
divisiveness: 0.2
individual_variation: 0.0
constant_spammers: 0.0
texts: false  # a trainer turns this on
seed: ${seed}
