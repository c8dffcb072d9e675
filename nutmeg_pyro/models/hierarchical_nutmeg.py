from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import pyro.distributions as dist
import torch
from pyro import deterministic, sample
from torch import Tensor

from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.data.evidence import FORECASTS
from nutmeg_pyro.errors import DataError, require_choice
from nutmeg_pyro.language.aligned import lazy_deterministic
from nutmeg_pyro.language.block import Block
from nutmeg_pyro.language.distributions import Bernoulli, Categorical, Exactly, Where, mixture
from nutmeg_pyro.language.model import Model, label_order
from nutmeg_pyro.language.priors import SimplexPrior, SymmetricDirichlet, simplex_prior
from nutmeg_pyro.models.scales import Scale, Views, fall_near_each_other, scale_named

GRADES = {1.0: 8.0, 0.9: 3.0, 0.7: 1.0, 0.4: 1.0}  # competences, and their odds beforehand
SPAMMER_ODDS = 1.5  # of the random kind; the constant kinds have twice that between them
STAY_ODDS = 4.0  # beyond the one that every move has
SHRINK = 2.0  # a subpopulation's mean lean is drawn to the crowd's by this many annotators
MOST_ON_BOTH_SCALES, MOST_HABITS, MOST_LABELS = 9, 20, 200  # labels


class Annotators(NamedTuple):
    competence: Tensor
    kind: Tensor
    style: Tensor  # a lean and a manner, as one number
    answers: Categorical  # when honest, by style and severity
    spam: Categorical  # by kind
    views: Views


class HierarchicalNutmeg(Model):
    """Nutmeg with graded items, subpopulations that mostly agree, and a profile per annotator.

        C_i ~ Categorical(π)                               "consensus"
        V_ik ~ Σ_m w_km move_m(C_i)                        "severity"
        T_ik = k's typical honest answer at V_ik           "truth"
        kind_j, lean_j, manner_j ~ Categorical(κ, λ, μ)    "kind", "lean", "manner"
        1 - S_ij ~ Bernoulli(competence of kind_j)         "honest"
        A_ij ~ answer(V_ik, lean_j, manner_j) if honest, else kind_j's spam

    A kind is a grade of competence, a random spammer, or one who always gives the same label.
    π, w, κ, λ and μ are all learned. `models/scales/` has the severities, moves and answers.

    Args:
        scale: "ordered", "unordered", or "auto" for the one that predicts answers better.
        order: The labels from lowest to highest, if they are ordered but are not numbers.
        prevalence_prior: On π, unless evidence about the items takes its place.
        move_prior: On each w_k.
        kind_prior: On κ. lean_prior: On λ. manner_prior: On μ.

    >>> result = nm.fit(nm.HierarchicalNutmeg(), nm.simulate().annotations)
    """

    point_estimates = (
        *("log_span", "log_widths", "log_reach", "log_contrast", "log_lean_spread"),
        *("log_margins", "log_distances", "gold_shift"),
        *("log_base_rates", "forecast_weights", "forecast_centre", "log_forecast_spread"),
        *("cutpoint_gaps", "reach", "answers"),  # where a subclass uses the scales of format 2
    )
    saved_options = ("scale", "format_2")
    #: Set on loading a result of that format.
    format_2 = False
    label_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    reads_evidence = True
    description = (
        "In this model, which extends NUTMEG, each item has a latent consensus from which each "
        "subpopulation may depart. Each annotator has a competence, a lean towards some answers "
        "and a consistency, or else spams. A label is the typical answer of a subpopulation's "
        "honest members: the commonest class, or the median rating. It was fitted by approximate "
        "Bayesian inference."
    )
    remedy = "Add gold labels, or collect more annotations per item."

    def __init__(
        self,
        scale: str = "auto",
        order: Sequence[Any] | None = None,
        prevalence_prior: SimplexPrior | None = None,
        move_prior: SimplexPrior | None = None,
        kind_prior: SimplexPrior | None = None,
        lean_prior: SimplexPrior | None = None,
        manner_prior: SimplexPrior | None = None,
    ) -> None:
        require_choice("scale", scale, ["auto", "ordered", "unordered"])
        self.scale, self.order = scale, label_order(order)
        self.prevalence_prior = simplex_prior(
            "prevalence_prior", prevalence_prior, SymmetricDirichlet(3.0)
        )
        self.manner_prior = simplex_prior("manner_prior", manner_prior, SymmetricDirichlet(2.0))
        # The defaults of these three depend on the scale and the labels.
        self.move_prior = simplex_prior("move_prior", move_prior, None)
        self.kind_prior = simplex_prior("kind_prior", kind_prior, None)
        self.lean_prior = simplex_prior("lean_prior", lean_prior, None)

    def variants(self, n_labels: int, ordered: bool) -> list[dict[str, Any]]:
        scales = ["ordered", "unordered"] if ordered else ["unordered"]
        if n_labels <= 2:  # the first wins a near tie, and here classes are the simpler story
            scales = ["unordered", "ordered"]
        if self.scale not in ("auto", *scales):
            raise DataError(
                "scale=ordered needs the order of the labels. Give it lowest first: order=[...] "
                "(aggregator.order on the command line)."
            )
        return [{"scale": scale} for scale in scales if self.scale in ("auto", scale)]

    def variants_for(self, data: Annotations) -> list[dict[str, Any]]:
        n_labels = len(data.labels)
        if n_labels > MOST_LABELS:
            raise DataError(
                f"The answers take {n_labels:,} different values, and {type(self).__name__} can "
                f"fit {MOST_LABELS}. Round a slider's values or merge classes, or use Nutmeg."
            )
        variants = self.variants(n_labels, data.ordered)
        if n_labels == 2 and FORECASTS in data.item_features:
            return variants[::-1]  # evidence is graded, as levels are
        if n_labels <= MOST_ON_BOTH_SCALES or len(variants) == 1:
            return variants
        scale = "ordered" if fall_near_each_other(data) else "unordered"
        return [own for own in variants if own.get("scale", scale) == scale]

    @property
    def gives_median_ratings(self) -> bool:
        return self.scale == "ordered"

    def __call__(self, data: Block) -> None:
        scale = scale_named(self.scale, self.format_2)(data.n_labels)
        prevalence = scale.consensus(self.prevalence(data, scale))
        coupling, people = self.coupling(data, scale), self.annotators(data, scale)
        typical, shares, who = scale.typical(people.views), people.views.shares, data.annotator
        with data.items:
            consensus = sample("consensus", prevalence)
            part = sample("part", Categorical(torch.ones(scale.parts)))
            honesty = self.honesty(data, people.competence[who])
            with data.subpopulations:
                severity = sample("severity", coupling[data.subpopulation, consensus])
                sample("truth", typical[data.subpopulation, part, severity])
                deterministic("share", shares[data.subpopulation, severity], event_dim=1)
                with data.annotations:
                    honest = sample("honest", Bernoulli(honesty))
                    sincere = people.answers[people.style[who], severity]
                    answer = Where(honest, sincere, people.spam[people.kind[who]])
                    sample("label", answer, obs=data.label)

    def honesty(self, data: Block, competence: Tensor) -> Tensor:
        """An annotation's chance of being honest. A latent sampled here belongs to the item."""
        return competence

    def prevalence(self, data: Block, scale: Scale) -> Categorical:
        """The odds of each level, before an item's annotations are seen."""
        if FORECASTS in data.item_features:
            return Categorical(logits=scale.support(data.item_features[FORECASTS]))
        return Categorical(sample("prevalence", data.vector(self.prevalence_prior, scale.n_levels)))

    def coupling(self, data: Block, scale: Scale) -> Categorical:
        """A cell's severity, by subpopulation and consensus."""
        moves, odds = scale.moves()
        # One person's slips cannot be told from their group's view, and most of a crowd is its
        # consensus. So the tiny and the dominant get further odds of staying.
        members = data.subpopulation_sizes
        others = data.n_annotators - members
        staying = STAY_ODDS * (1 + 5 / members**2 + (members / (others + 0.5)) ** 2)
        odds = odds + torch.eye(len(moves))[0] * staying[:, None]
        with data.all_subpopulations:
            return mixture(_weights(data, "moves", self.move_prior, odds), moves)

    def annotators(self, data: Block, scale: Scale) -> Annotators:
        """Each annotator's kind, lean and manner, and the answers that follow from them."""
        n_labels, n_grades = data.n_labels, len(GRADES)
        # Among many labels the random kind catches a constant spammer too, at far less cost.
        habits = torch.eye(n_labels)[: n_labels * (n_labels <= MOST_HABITS or self.format_2)]
        odds = [*GRADES.values(), SPAMMER_ODDS] + [2 * SPAMMER_ODDS / n_labels] * len(habits)
        kinds = _weights(data, "kinds", self.kind_prior, torch.tensor(odds))
        leans = _weights(data, "leans", self.lean_prior, scale.lean_odds)
        manners = sample("manners", data.vector(self.manner_prior, len(scale.sharpness)))
        with data.annotators:
            kind = sample("kind", Categorical(kinds))
            lean = sample("lean", Where(kind < n_grades, Categorical(leans), Exactly(0)))
            manner = sample("manner", Where(kind < n_grades, Categorical(manners), Exactly(0)))
            grade = torch.tensor([*GRADES] + [0.0] * (1 + len(habits)))[kind]
            competence = deterministic("competence", grade, event_dim=0)
        answers, style = scale.table().flatten(0, 1), lean * len(scale.sharpness) + manner
        views = _views(data, competence, scale.leans[lean], style, answers.detach())
        with data.annotators:  # a subpopulation's mean lean belongs to its truth
            common = scale.strictness(views.lean)[data.membership]
            own = scale.strictness(scale.leans[lean])
            lazy_deterministic("strictness", lambda: (own - common) * (kind < n_grades))
        spam = torch.cat([torch.ones(n_grades + 1, n_labels), habits])
        return Annotators(competence, kind, style, Categorical(answers), Categorical(spam), views)


def _weights(data: Block, name: str, prior: SimplexPrior | None, odds: Tensor) -> Tensor:
    return sample(name, data.vector(prior, odds.shape[-1]) if prior else dist.Dirichlet(odds))


def _views(data: Block, competence: Tensor, lean: Tensor, style: Tensor, answers: Tensor) -> Views:
    """Means over honest answers. Where nobody is honest, the crowd's shares stand in."""
    weight, size = competence + 1e-9, data.subpopulation_sizes
    voices = size * data.subpopulation_mean(weight)

    def means(values: Tensor, shrink: float) -> tuple[Tensor, Tensor]:
        axes = (..., *[None] * (values.dim() - weight.dim()))
        total = size[axes] * data.subpopulation_mean(weight[axes] * values)
        crowd = total.sum(0) / voices.sum()
        return (total + shrink * crowd) / (voices[axes] + shrink), crowd

    common, crowd = means(lean, SHRINK)
    variance = (means(lean**2, SHRINK)[1] - crowd**2).clamp(min=0)
    error = (variance / (voices[:, None] - 1).clamp(min=1)).sqrt()
    styles = means(torch.eye(len(answers))[style], 1e-3)[0]
    return Views(torch.tensordot(styles, answers, 1), common, crowd, error)
