from nutmeg_pyro.language.priors import SymmetricDirichlet
from nutmeg_pyro.models.bcc import Bcc


class DawidSkene(Bcc):
    """Confusion matrices by maximum likelihood (Dawid and Skene, 1979).

    This is Bcc's story at its mode under flat priors.

    >>> result = nm.fit(nm.DawidSkene(), nm.simulate().annotations)
    """

    description = (
        "In this model, each item has one true label, and each annotator a confusion matrix."
    )
    point_estimates = True
    default_confusion_prior = SymmetricDirichlet(1.0)
