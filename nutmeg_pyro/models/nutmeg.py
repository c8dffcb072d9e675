import torch
from pyro import sample

from nutmeg_pyro.language.block import Block
from nutmeg_pyro.language.distributions import Bernoulli, Categorical, Exactly, Where
from nutmeg_pyro.models.spamming import SpammingModel


class Nutmeg(SpammingModel):
    """One true label per item and subpopulation (Ivey, Gauch and Jurgens, 2025).

    For item i and annotator j of subpopulation k:

        θ_j ~ competence_prior,  ξ_j ~ spam_prior
        T_ik ~ Uniform(labels)                        "truth"
        1 - S_ij ~ Bernoulli(θ_j)                     "honest"
        A_ij = T_ik if honest, else Categorical(ξ_j)  "label"

    >>> result = nm.fit(nm.Nutmeg(), nm.simulate().annotations)
    """

    description = (
        "In this model, each subpopulation has its own true label for each item, independent of "
        "the others'. An annotator gives it with a probability, their competence, and otherwise "
        "draws from their own spam distribution. It was fitted by variational inference."
    )

    def __call__(self, data: Block) -> None:
        with data.annotators:
            competence = sample("competence", self.competence_prior)
            spam = sample("spam", data.vector(self.spam_prior))
        with data.items, data.subpopulations:
            truth = sample("truth", Categorical(torch.ones(data.n_labels)))
            with data.annotations:
                honest = sample("honest", Bernoulli(competence[data.annotator]))
                answer = Where(honest, Exactly(truth), Categorical(spam[data.annotator]))
                sample("label", answer, obs=data.label)
