"""The boundary where integers become the user's names again."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nutmeg_pyro.data.annotations import INFERRED, Annotations, factorize
from nutmeg_pyro.data.cleaning import label_name
from nutmeg_pyro.inference import Summary
from nutmeg_pyro.results.imputation import hard_labels

FROM_EVIDENCE = "from_evidence"  # the column that marks the items which no person saw
STRONG_EVIDENCE = 0.9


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
    bounds: np.ndarray | None = None,
) -> pd.DataFrame:
    """`truth`, `share` and `gold` have a column per subpopulation, or one for all.

    `bounds` are the `vote_ranges`, where labels are median ratings.
    """
    item = np.repeat(by_name(data.items), len(data.subpopulations))
    group = np.tile(by_name(data.subpopulations), len(data.items))

    def cells(table: np.ndarray) -> np.ndarray:
        return table[item, group if table.shape[1] > 1 else 0]

    size = cells(data.cell_sizes)
    unannotated = (size == 0) & (True if gold is None else cells(gold) < 0)
    parts = {"p": cells(truth)} | ({} if share is None else {"share": cells(share)})
    if share is not None and gold is not None:
        # Shares are training targets, so votes that outweigh a gold label must not show in them.
        overruled = (cells(gold) >= 0) & (parts["share"].argmax(1) != cells(gold))
        parts["share"][overruled] = parts["p"][overruled]
    if not impute:
        for values in parts.values():
            values[unannotated] = np.nan
    label, tied = hard_labels(parts["p"])
    if bounds is not None:
        label = _within(label, parts["p"], cells(bounds))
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
    if not (seen := data.cell_sizes.sum(1) > 0).all():
        head[FROM_EVIDENCE] = unannotated & ~seen[item]
    if data.inferred is not None:
        head["n_inferred"] = cells(data.votes(False, data.inferred[data.annotator]).sum(-1)).astype(
            int
        )
    tails = [
        pd.DataFrame(values, columns=columns_for(prefix, data.labels), copy=False)
        for prefix, values in parts.items()
    ]
    return pd.concat([pd.DataFrame(head, copy=False), *tails], axis=1)


def vote_ranges(data: Annotations, p_spam: np.ndarray | None) -> np.ndarray:
    """Each cell's lowest and highest honest rating; the scale's ends if it has under two."""
    honest = None if p_spam is None else 1.0 * (p_spam < 0.5)
    votes, top = data.votes(False, honest), len(data.labels) - 1
    ends = np.stack([(votes > 0).argmax(-1), top - (votes[..., ::-1] > 0).argmax(-1)], -1)
    return np.where((votes.sum(-1, keepdims=True) > 1) & (top > 1), ends, [0, top])


def _within(label: np.ndarray, p: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Other groups' answers overrule all of a group's own only on strong evidence."""
    near, label = label.clip(*bounds.T), label.copy()
    rows = np.flatnonzero((near != label) & (label >= 0))
    side = np.sign(np.arange(p.shape[1]) - near[rows, None])
    beyond = (p[rows] * (side == np.sign(label - near)[rows, None])).sum(1)
    label[rows] = np.where(beyond < STRONG_EVIDENCE, near[rows], label[rows])
    return label


def annotators_table(
    data: Annotations, traits: Mapping[str, Summary], verdicts: np.ndarray
) -> pd.DataFrame:
    columns = {
        "annotator": data.annotators,
        "subpopulation": data.subpopulations.take(data.membership),
        "n_annotations": np.bincount(data.annotator, minlength=len(data.annotators)),
    }
    for name, trait in traits.items():
        columns |= {name: trait.mean, f"{name}_low": trait.low, f"{name}_high": trait.high}
    table = pd.DataFrame(columns).assign(verdict=verdicts)
    if data.inferred is not None:
        table[INFERRED] = data.inferred
    return table.take(by_name(data.annotators)).reset_index(drop=True)


def annotations_table(data: Annotations, p_spam: np.ndarray | None) -> pd.DataFrame:
    table = data.to_frame()
    return table if p_spam is None else table.assign(p_spam=p_spam.astype(float))
