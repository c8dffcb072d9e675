"""The boundary where integers become the user's names again."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nutmeg_pyro.data.annotations import Annotations, factorize
from nutmeg_pyro.data.cleaning import label_name
from nutmeg_pyro.inference.beliefs import Beliefs, Summary
from nutmeg_pyro.inference.structure import Structure
from nutmeg_pyro.results.imputation import hard_labels


def by_name(names: pd.Index) -> np.ndarray:
    """The positions of `names` in sorted order, which is how tables list them."""
    if names.is_monotonic_increasing:
        return np.arange(len(names))
    return factorize(names.to_series())[0].argsort()


def columns_for(prefix: str, labels: pd.Index) -> list[str]:
    return [f"{prefix}_{label_name(label)}" for label in labels]


def labels_table(
    data: Annotations,
    truth: np.ndarray,
    share: np.ndarray | None,
    gold: np.ndarray | None,
    impute: bool,
) -> pd.DataFrame:
    """`truth`, `share` and `gold` have a column per subpopulation, or one for all."""
    item = np.repeat(by_name(data.items), len(data.subpopulations))
    group = np.tile(by_name(data.subpopulations), len(data.items))

    def cells(table: np.ndarray) -> np.ndarray:
        return table[item, group if table.shape[1] > 1 else 0]

    size = cells(data.cell_sizes)
    unannotated = (size == 0) & (True if gold is None else cells(gold) < 0)
    parts = {"p": cells(truth)} | ({} if share is None else {"share": cells(share)})
    if not impute:
        for values in parts.values():
            values[unannotated] = np.nan
    label, tied = hard_labels(parts["p"])
    if (label < 0).any():  # a nullable type keeps integers integers
        names = pd.array(data.labels.to_numpy()).take(label, allow_fill=True)
    else:
        names = data.labels.take(label)
    head = {
        "item": data.items.take(item),
        "subpopulation": data.subpopulations.take(group),
        "label": names,
        "confidence": parts["p"][np.arange(len(label)), label],
        "n_annotations": size,
        "imputed": unannotated & impute,
        "tied": tied,
    }
    tails = [
        pd.DataFrame(values, columns=columns_for(prefix, data.labels), copy=False)
        for prefix, values in parts.items()
    ]
    return pd.concat([pd.DataFrame(head, copy=False), *tails], axis=1)


def annotator_traits(structure: Structure, beliefs: Beliefs) -> dict[str, Summary]:
    """Competence and strictness, for models that have them."""
    own = {n for n, site in structure.sites.items() if list(site.plates) == ["annotators"]}
    traits: dict[str, Summary] = {
        name: beliefs.summary(name)
        for name in ("competence", "strictness")
        if name in own and not structure.sites[name].fn.event_shape
    }
    if "competence" not in traits and "confusion" in own and "prevalence" in structure.sites:
        # The chance of a right answer. Its interval is that of the Beta with the same moments.
        prevalence = beliefs.moments("prevalence")[0]
        right, spread = (np.einsum("jkk->jk", m) for m in beliefs.moments("confusion"))
        mean, variance = (right @ prevalence).clip(0, 1), spread**2 @ prevalence**2
        total = (mean * (1 - mean) / variance.clip(min=1e-300) - 1).clip(min=1e-6)
        traits["competence"] = (
            Summary.of_point(mean)
            if np.isnan(variance).all()
            else Summary.of_beta(mean * total, (1 - mean) * total)
        )
    return traits


def annotators_table(data: Annotations, traits: Mapping[str, Summary]) -> pd.DataFrame:
    columns = {
        "annotator": data.annotators,
        "subpopulation": data.subpopulations.take(data.membership),
        "n_annotations": np.bincount(data.annotator, minlength=len(data.annotators)),
    }
    nothing = Summary.of_point(np.full(len(data.annotators), np.nan))
    for name, trait in ({"competence": nothing} | dict(traits)).items():
        columns |= {name: trait.mean, f"{name}_low": trait.low, f"{name}_high": trait.high}
    return pd.DataFrame(columns).take(by_name(data.annotators)).reset_index(drop=True)


def divisiveness_table(
    data: Annotations, truth: np.ndarray, extra_agreement: np.ndarray | float
) -> pd.DataFrame:
    """Each pair's expected share of differing truths, over the items where both have one."""
    groups = by_name(data.subpopulations)
    groups = groups[data.known_subpopulations[groups]]
    a, b = (groups[side] for side in np.triu_indices(len(groups), k=1))
    rate = np.zeros(len(a))
    if truth.shape[1] > 1:
        present = (~np.isnan(truth[..., 0])).astype(float)
        flat = np.nan_to_num(truth.transpose(1, 0, 2).reshape(truth.shape[1], -1))
        same, shared = flat @ flat.T + extra_agreement, present.T @ present
        rate = (1 - same[a, b] / np.where(shared[a, b] > 0, shared[a, b], np.nan)).clip(0, 1)
    names = data.subpopulations
    return pd.DataFrame(
        {"subpopulation_a": names.take(a), "subpopulation_b": names.take(b), "rate": rate}
    )
