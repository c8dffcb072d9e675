import math
from collections.abc import Sequence
from typing import Any

import pyro.distributions as dist
import torch
from pyro import deterministic, sample
from torch import Tensor
from torch.distributions import Distribution

from nutmeg_pyro.errors import require_count
from nutmeg_pyro.language.block import Block
from nutmeg_pyro.language.distributions import Categorical, ordered_logistic
from nutmeg_pyro.language.model import label_order
from nutmeg_pyro.language.priors import (
    FEW_LABELS,
    SimplexPrior,
    SymmetricDirichlet,
    scalar_prior,
    simplex_prior,
)
from nutmeg_pyro.models.spamming import SpammingModel

SPAN = 4.5  # severity levels run from -SPAN to SPAN, in logits
MISMATCH = 300.0  # log-penalty per label between a level's median answer and the truth


class GradedNutmeg(SpammingModel):
    """Nutmeg for ordered labels, with a strictness per annotator.

        C_i ~ Categorical(π) over a grid of levels                       "consensus"
        T_ik ∝ Normal(level[T] | level[C_i] + shift_k, spread_k)         "severity"
        b_j ~ Normal(0, τ), centred within each subpopulation            "strictness"
        A_ij ~ OrderedLogistic(level[T_ik] + b_j, cutpoints) if honest   "label"

    Spam is as in Nutmeg. The true label is the median honest answer at zero strictness.
    Centring b leaves a subpopulation's common lean to shift_k alone.

    Args:
        order: The labels from lowest to highest; needed unless they are numbers.
        levels: The size of the grid. It grows in proportion past five labels.
        competence_prior: Beta(9, 1), since honest answers are noisy here and spam is the exception.
        prevalence_prior: On π. strictness_scale_prior: On τ.
        shift_prior: On shift_k. spread_prior: On spread_k.

    >>> result = nm.fit(nm.GradedNutmeg(order=["low", "medium", "high"]), frame)
    """

    description = (
        "In this model, which extends NUTMEG, each item has a latent severity for each "
        "subpopulation, near a consensus. An honest answer is ordered-logistic in severity plus "
        "the annotator's strictness, and any other is spam."
    )
    ordinal = True
    saved_options = ("levels", "stretch")
    stretch = 1.0  # of the grid, so that every label has levels of its own

    def __init__(
        self,
        competence_prior: Distribution | None = None,
        spam_prior: SimplexPrior | None = None,
        prevalence_prior: SimplexPrior | None = None,
        strictness_scale_prior: Distribution | None = None,
        shift_prior: Distribution | None = None,
        spread_prior: Distribution | None = None,
        order: Sequence[Any] | None = None,
        levels: int = 7,
    ) -> None:
        honest = dist.Beta(9.0, 1.0) if competence_prior is None else competence_prior
        super().__init__(honest, spam_prior)
        require_count("levels", levels, least=2)
        self.order, self.levels = label_order(order), levels
        self.prevalence_prior = simplex_prior(
            "prevalence_prior", prevalence_prior, SymmetricDirichlet(2.0)
        )
        self.strictness_scale_prior = scalar_prior(
            "strictness_scale_prior", strictness_scale_prior, dist.LogNormal(0.0, 1.0), low=0
        )
        self.shift_prior = scalar_prior("shift_prior", shift_prior, dist.Normal(0.0, 1.0))
        self.spread_prior = scalar_prior(
            "spread_prior", spread_prior, dist.LogNormal(0.0, 0.5), low=0
        )

    def variants(self, n_labels: int, ordered: bool) -> list[dict[str, Any]]:
        return [{"stretch": (n_labels - 1) / (FEW_LABELS - 1)} if n_labels > FEW_LABELS else {}]

    @property
    def typical_answer(self) -> str:
        return "median"

    def __call__(self, data: Block) -> None:
        span = SPAN * self.stretch
        level = torch.linspace(-span, span, math.ceil((self.levels - 1) * self.stretch) + 1)
        cutpoints = _sample_cutpoints(data.n_labels, span)
        prevalence = sample("prevalence", data.vector(self.prevalence_prior, len(level)))
        scale = sample("strictness_scale", self.strictness_scale_prior)
        competence, spam = self.sample_annotators(data)
        with data.annotators:
            lean = sample("lean", dist.Normal(0.0, scale))
            strictness = deterministic("strictness", _centred(lean, data), event_dim=0)
        with data.all_subpopulations:
            offset = sample("offset", self.shift_prior)
            shift = deterministic("shift", offset - offset[data.membership].mean(), event_dim=0)
            spread = sample("spread", self.spread_prior)

        gap = level - level[:, None] - shift[:, None, None]  # subpopulation × consensus × severity
        coupling = Categorical(logits=-0.5 * (gap / spread[:, None, None]) ** 2)
        answers = ordered_logistic(level + strictness[:, None], cutpoints)
        shares = data.subpopulation_mean(answers.probs.detach())
        with data.items:
            consensus = sample("consensus", Categorical(prevalence))
            with data.subpopulations:
                severity = sample("severity", coupling[data.subpopulation, consensus])
                sample("truth", _median_answer(level, cutpoints)[severity])
                deterministic("share", shares[data.subpopulation, severity], event_dim=1)
                self.observe(data, competence, spam, answers[data.annotator, severity])


def _centred(lean: Tensor, data: Block) -> Tensor:
    return lean - data.subpopulation_mean(lean)[data.membership]


def _sample_cutpoints(n_labels: int, span: float) -> Tensor:
    """Increasing cutpoints: a centre, and gaps that together cover about the grid."""
    edges = torch.zeros(min(n_labels - 1, 1))
    if n_labels > 2:
        gap = dist.LogNormal(math.log(1.5 * span / n_labels), 1.0)
        gaps = sample("cutpoint_gaps", gap.expand([n_labels - 2]).to_event(1))
        edges = torch.cat([edges, gaps.cumsum(-1)]) - gaps.sum() / 2
    centre = sample("cutpoint_centre", dist.Normal(0.0, 2.0))
    return deterministic("cutpoints", centre + edges, event_dim=1)


def _median_answer(level: Tensor, cutpoints: Tensor) -> Categorical:
    """All but certain, so that a gold label that no level has still picks the nearest levels."""
    median = (level[:, None] > cutpoints).sum(-1, keepdim=True)
    distance = (torch.arange(len(cutpoints) + 1) - median).abs()
    return Categorical(logits=-MISMATCH * distance.clamp(max=2))
