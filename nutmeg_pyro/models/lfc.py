from nutmeg_pyro.language.priors import SymmetricDirichlet
from nutmeg_pyro.models.bcc import Bcc


class Lfc(Bcc):
    """Learning from Crowds: Dawid-Skene with priors, at the posterior mode (Raykar et al., 2010).

    The default prior adds two right answers and one of each wrong answer to every row, or
    less of each when there are more than five labels.

    >>> result = nm.fit(nm.Lfc(), nm.simulate().annotations)
    """

    description = (
        "In this model, each item has one true label, and each annotator a confusion matrix."
    )
    point_estimates = True
    default_confusion_prior = SymmetricDirichlet(2.0, 3.0, fades_to=1.0)
