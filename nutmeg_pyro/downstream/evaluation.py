"""The paper's measure: Jensen-Shannon divergence from each subpopulation's votes."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
import torch
from torch import Tensor

RESAMPLES = 2000
CALIBRATION_PENALTY = 0.05  # keeps the scale finite where the validation votes are separable


def divergences(predicted: Tensor, votes: Tensor) -> Tensor:
    """In nats, for each item and subpopulation; NaN where it has no votes."""
    entropies = [
        torch.special.entr(p.clamp(min=1e-12)).sum(-1)
        for p in ((predicted + votes) / 2, predicted, votes)
    ]
    jsd = entropies[0] - (entropies[1] + entropies[2]) / 2
    return jsd.masked_fill(~votes.any(-1), torch.nan)


def mean_jsd(predicted: Tensor, votes: Tensor) -> Tensor:
    """Averaged over a subpopulation's annotated items, then over subpopulations."""
    counts = votes.any(-1).sum(0)
    return (divergences(predicted, votes).nansum(0)[counts > 0] / counts[counts > 0]).mean()


def mixed(logits: Tensor, mixture: Tensor) -> Tensor:
    """From each head's logits to each subpopulation's probabilities."""
    return mixture @ logits.softmax(-1)


def best_constant(votes: Tensor) -> Tensor:
    """The one distribution with the lowest JSD: what can be had without reading any text."""
    logits = torch.zeros(votes.shape[-1], requires_grad=True)
    minimise([logits], lambda: mean_jsd(logits.softmax(-1), votes))
    return logits.detach().softmax(-1)


def calibration(logits: Tensor, mixture: Tensor, votes: Tensor) -> tuple[Tensor, Tensor]:
    """A scale and an offset per label, common to all heads, that minimise the JSD."""
    log_scale = torch.zeros((), requires_grad=True)
    offset = torch.zeros(logits.shape[-1], requires_grad=True)

    def loss() -> Tensor:
        size = (log_scale**2 + offset.square().sum()) * CALIBRATION_PENALTY / len(votes)
        return mean_jsd(mixed(logits * log_scale.exp() + offset, mixture), votes) + size

    minimise([log_scale, offset], loss)
    return log_scale.detach().exp(), offset.detach()


def validation_jsd(logits: Tensor, mixture: Tensor, votes: Tensor, calibrate: bool) -> float:
    if not logits.isfinite().all():
        return float("inf")
    scale, offset = calibration(logits, mixture, votes) if calibrate else (1.0, 0.0)
    return float(mean_jsd(mixed(logits * scale + offset, mixture), votes))


def minimise(parameters: Iterable[Tensor], loss: Callable[[], Tensor]) -> None:
    optimiser = torch.optim.LBFGS(
        list(parameters), max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value.detach()

    optimiser.step(closure)


def bootstrap(cells: Mapping[str, Tensor], baseline: str, seed: int) -> pd.DataFrame:
    """Each method's JSD and its gap to `baseline`, with 95% intervals over resampled items.

    Every method sees the same resamples, so the gap's interval is paired.
    """
    n = len(cells[baseline])
    draws = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), RESAMPLES)
    weights = torch.tensor(np.vstack([np.ones(n), draws]))
    scores = {
        name: (weights @ jsd.double().nan_to_num() / (weights @ jsd.isfinite().double())).nanmean(1)
        for name, jsd in cells.items()
    }
    rows = []
    for name, score in scores.items():
        row: dict[str, object] = {"method": name}
        for key, values in {"jsd": score, "gap": score - scores[baseline]}.items():
            low, high = np.quantile(values[1:], [0.025, 0.975])
            row |= {key: float(values[0]), f"{key}_low": low, f"{key}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)
