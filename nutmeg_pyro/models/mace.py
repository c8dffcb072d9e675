import torch
from pyro import sample

from nutmeg_pyro.language.block import Block
from nutmeg_pyro.language.distributions import Categorical, Exactly
from nutmeg_pyro.models.spamming import SpammingModel


class Mace(SpammingModel):
    """Nutmeg with one true label per item (Hovy, Berg-Kirkpatrick, Vaswani and Hovy, 2013).

        θ_j ~ competence_prior,  ξ_j ~ spam_prior
        T_i ~ Uniform(labels)
        A_ij = T_i with probability θ_j, else Categorical(ξ_j)

    >>> result = nm.fit(nm.Mace(), nm.simulate().annotations)
    """

    description = (
        "In this model, each item has one true label. An annotator gives it with a probability, "
        "their competence, and otherwise spams."
    )

    def __call__(self, data: Block) -> None:
        competence, spam = self.sample_annotators(data)
        with data.items:
            truth = sample("truth", Categorical(torch.ones(data.n_labels)))
            self.observe(data, competence, spam, Exactly(truth))
