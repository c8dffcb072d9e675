from collections.abc import Mapping
from typing import ClassVar

from pyro import sample
from torch import Tensor

from nutmeg_pyro.language.block import Block
from nutmeg_pyro.language.distributions import Categorical
from nutmeg_pyro.language.model import Model
from nutmeg_pyro.language.priors import SimplexPrior, SymmetricDirichlet, simplex_prior


class Bcc(Model):
    """A Bayesian confusion matrix per annotator (Kim and Ghahramani, 2012).

        π ~ prevalence_prior,  Θ_j ~ confusion_prior (a row per true label)
        T_i ~ Categorical(π)
        A_ij ~ Categorical(Θ_j[T_i])

    >>> result = nm.fit(nm.Bcc(), nm.simulate().annotations)
    """

    description = (
        "In this model, each item has one true label, and each annotator a confusion matrix."
    )
    label_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "prevalence": ("truth",),
        "confusion": ("truth", "label"),
    }
    default_confusion_prior: ClassVar[SymmetricDirichlet] = SymmetricDirichlet(
        1.0, 2.0, fades_to=0.0
    )

    def __init__(
        self,
        confusion_prior: SimplexPrior | None = None,
        prevalence_prior: SimplexPrior | None = None,
    ) -> None:
        self.confusion_prior = simplex_prior(
            "confusion_prior", confusion_prior, self.default_confusion_prior
        )
        self.prevalence_prior = simplex_prior(
            "prevalence_prior", prevalence_prior, SymmetricDirichlet(1.0)
        )

    def __call__(self, data: Block) -> None:
        prevalence = sample("prevalence", data.vector(self.prevalence_prior))
        with data.annotators:
            confusion = sample("confusion", data.matrix(self.confusion_prior))
        with data.items:
            truth = sample("truth", Categorical(prevalence))
            with data.annotations:
                sample("label", Categorical(confusion[data.annotator, truth]), obs=data.label)

    def accuracy(self, mean: Mapping[str, Tensor]) -> Tensor | None:
        confusion, prevalence = mean.get("confusion"), mean.get("prevalence")
        if type(self).__call__ is not Bcc.__call__ or confusion is None or prevalence is None:
            return None  # a subclass that tells another story may shape these differently
        return confusion.diagonal(dim1=-2, dim2=-1) @ prevalence
