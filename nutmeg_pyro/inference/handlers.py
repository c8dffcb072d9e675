"""Effect handlers that stand between a model and `TraceEnum_ELBO`."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from pyro.distributions import TorchDistribution
from pyro.poutine.messenger import Messenger
from torch import Tensor
from torch.distributions import Distribution

from nutmeg_pyro.inference.block import PLATE_NESTING, Block, Level

Message = dict[str, Any]
LEVELS = {"items": Level.ITEM, "subpopulations": Level.CELL, "annotations": Level.ANNOTATION}


def level_of(msg: Message) -> Level:
    levels = (LEVELS.get(frame.name, Level.GLOBAL) for frame in msg["cond_indep_stack"])
    return max(levels, default=Level.GLOBAL)


def is_deterministic(msg: Message) -> bool:
    return bool(msg["infer"].get("_deterministic"))


def is_enumerable(msg: Message) -> bool:
    return not msg["is_observed"] and getattr(msg["fn"], "has_enumerate_support", False)


class Scored(TorchDistribution):
    """A site's distribution with its log-probability filled in by `Enumerate`."""

    has_enumerate_support = True
    score: Tensor

    def __init__(self, base: Distribution) -> None:
        self.base = base
        super().__init__(event_shape=base.event_shape, validate_args=False)

    def enumerate_support(self, expand: bool = False) -> Tensor:
        return self.base.enumerate_support(expand=False).reshape(-1, *self.event_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.score


class Enumerate(Messenger):
    """Enumerate a block's discrete sites, neutralise its padding and clamp its gold labels.

    A probe is a zero added to a site's log-probability. The log-likelihood's gradient with
    respect to it is the site's posterior: its marginal, or its mean if it is deterministic.

    Args:
        probe: The sites to probe. Probing `label` gives the answers to the block's questions.
        tilt: Log-weights on `truth`, as labels × cells × items, to steer the first steps.
        fallback: Log-probabilities, of the same shape, for `truth` where it has no evidence.
        joint: The size of each other enumerated dim to keep in `truth`'s probe.
        predictive: A context in which look-ups use posterior means.
    """

    def __init__(
        self,
        block: Block,
        probe: Collection[str] = (),
        tilt: Tensor | None = None,
        fallback: Tensor | None = None,
        joint: Mapping[int, int] | None = None,
        predictive: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        super().__init__()
        self.block, self.probe, self.tilt, self.fallback = block, probe, tilt, fallback
        self.joint, self.predictive = joint or {}, predictive
        self.probes: dict[str, Tensor] = {}
        self._deferred: list[Tensor] | None = []

    def _pyro_sample(self, msg: Message) -> None:
        if is_deterministic(msg) and msg["name"] not in self.probe:
            msg["stop"] = True
        elif level_of(msg) and (msg["is_observed"] or is_enumerable(msg)):
            if not msg["is_observed"]:
                msg["infer"] = {**msg["infer"], "enumerate": "parallel"}
            msg["fn"] = Scored(msg["fn"])

    def _pyro_post_sample(self, msg: Message) -> None:
        site = msg["fn"]
        if not isinstance(site, Scored):
            return
        level = level_of(msg)
        if is_deterministic(msg):
            score = self._expectation(msg, level)
        elif msg["is_observed"]:
            score = self._observed(msg, level)
        else:
            score = self._enumerated(msg, level)

        if level == Level.ANNOTATION and self._deferred is not None:
            # One operand per annotation: Pyro would multiply two by a slow batched matmul,
            # and shift them separately, which underflows when they pull opposite ways.
            if msg["name"] == "label":
                score, self._deferred = sum(self._deferred, score), None
            elif not msg["is_observed"]:
                self._deferred.append(score)
                site.score = score.new_zeros(self._along(msg))
                return
        site.score = score.expand(*score.shape[:-PLATE_NESTING], *self.block.shape(level))

    def _enumerated(self, msg: Message, level: Level) -> Tensor:
        block, fn, value, along = self.block, msg["fn"].base, msg["value"], self._along(msg)
        is_truth, uniform = msg["name"] == "truth", -math.log(along[0])

        def aligned(table: Tensor) -> Tensor:
            return table.view(*along[:-2], *table.shape[1:])

        if is_truth and block.gold is not None:
            # Every branch takes the gold value. Weighting the others by zero would lose the
            # gradient wherever the annotations are strongly against the gold label.
            value = msg["value"] = torch.where(block.gold >= 0, block.gold.to(value.dtype), value)
        score = fn.log_prob(value)
        if is_truth and block.gold is not None:
            score = score + torch.where(block.gold >= 0, uniform, 0.0)
        if level in block.asked:
            if is_truth and self.fallback is not None:
                guess = aligned(self.fallback)
            else:
                with self.predictive():
                    guess = fn.log_prob(value)
            score = torch.where(block.asked[level], guess, score)
        if is_truth and self.tilt is not None:
            score = score + aligned(self.tilt)
        if level in block.real:
            # TraceEnum_ELBO ignores masks here, so padding must sum to one by itself.
            score = torch.where(block.real[level], score, uniform)
        if msg["name"] in self.probe:
            shape = [*along[:-PLATE_NESTING], *block.shape(level)]
            for dim, size in self.joint.items() if is_truth else ():
                shape = [1] * (-dim - len(shape)) + shape
                shape[dim] = size
            score = score + self._new_probe(msg, shape)
        return score

    def _observed(self, msg: Message, level: Level) -> Tensor:
        block, fn = self.block, msg["fn"].base
        score = fn.log_prob(msg["value"])
        if level in block.asked:
            guess: Tensor | float = 0.0
            if msg["name"] == "label":
                along = (block.n_labels, *[1] * max(score.dim(), PLATE_NESTING))
                with self.predictive():
                    answers = fn.log_prob(torch.arange(block.n_labels).view(along))
                probe = self._new_probe(msg, [*along[:-PLATE_NESTING], *block.shape(level)])
                guess = (answers + probe).logsumexp(0)
            score = torch.where(block.asked[level], guess, score)
        return torch.where(block.real[level], score, 0.0) if level in block.real else score

    def _expectation(self, msg: Message, level: Level) -> Tensor:
        event = msg["fn"].event_shape
        weighted = msg["value"] * self._new_probe(msg, [*self.block.shape(level), *event])
        return weighted.flatten(-len(event)).sum(-1) if event else weighted

    def _new_probe(self, msg: Message, shape: list[int]) -> Tensor:
        probe = self.probes[msg["name"]] = torch.zeros(()).expand(shape).requires_grad_()
        return probe

    @staticmethod
    def _along(msg: Message) -> torch.Size:
        """The shape of an enumerated site's values: their count, then ones."""
        value = msg["value"]
        dim = msg["infer"]["_enumerate_dim"]
        return torch.Size([value.shape[dim - msg["fn"].event_dim], *[1] * (-dim - 1)])


class Apportion(Messenger):
    """Count each global site once over all blocks, and no continuous latent on padding."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def _pyro_sample(self, msg: Message) -> None:
        level = level_of(msg)
        if level == Level.GLOBAL:
            msg["scale"] = msg["scale"] * self.block.share
        elif level in self.block.real and not isinstance(msg["fn"], Scored):
            msg["mask"] = self.block.real[level]


class Substitute(Messenger):
    """Fix continuous latents and parameters at one draw, and keep them out of the objective.

    Local latents come as flat arrays over the data set. Where those have no value, because the
    item or cell was never annotated, the prior gives one.
    """

    def __init__(self, values: Mapping[str, Tensor], block: Block) -> None:
        super().__init__()
        self.values, self.block = values, block

    def _pyro_sample(self, msg: Message) -> None:
        value = self.values.get(msg["name"])
        if value is None or msg["is_observed"]:
            return
        if level := level_of(msg):
            position = self.block.position(level)
            known = value[position.clamp(max=len(value) - 1)]
            known[position >= len(value)] = math.nan
            value = torch.where(known.isnan(), msg["fn"].sample(), known)
        msg.update(value=value, done=True, stop=True)

    def _pyro_param(self, msg: Message) -> None:
        if msg["name"] in self.values:
            msg.update(value=self.values[msg["name"]], done=True, stop=True)

    def predictive(self) -> AbstractContextManager[None]:
        return nullcontext()
