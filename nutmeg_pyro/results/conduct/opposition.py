"""People who go against the crowd with method: by reversing the scale, or together."""

import numpy as np
from scipy import sparse, special

from nutmeg_pyro.data.annotations import Annotations

FALSE_ALARM = 0.002  # for each annotator
MIRRORED = 0.6  # of the usual correlation with the crowd
SLIGHT = 0.08  # a correlation between two people's departures from the crowd
MOST_PAIRS = 2_000_000


def correlations(data: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """Of each annotator's ratings with the others' mean on the same items; and on how many."""
    others = np.bincount(data.item)[data.item] - 1
    own, shared = data.label.astype(float), others > 0
    crowd = (np.bincount(data.item, own)[data.item] - own) / others.clip(min=1)
    own *= shared
    n, x, y, xx, yy, xy = (
        np.bincount(data.annotator, term)
        for term in (shared, own, crowd, own * own, crowd * crowd, own * crowd)
    )
    spread = np.sqrt(((n * xx - x * x) * (n * yy - y * y)).clip(min=1e-9))
    return ((n * xy - x * y) / spread).clip(-1, 1), n


def reversers(data: Annotations) -> np.ndarray:
    """Who would follow the crowd about as well as anyone, were their answers turned round."""
    if not (data.ordered or len(data.labels) == 2):
        return np.zeros(len(data.annotators), bool)
    r, n = correlations(data)
    usual = np.median(np.repeat(r, n.astype(int))) if n.any() else 0
    surely = r * np.sqrt((n - 1).clip(min=0)) < special.ndtri(FALSE_ALARM)
    return surely & (r < -MIRRORED * usual) & (usual > 0)


def alliance(data: Annotations, suspects: np.ndarray, habits: np.ndarray) -> np.ndarray:
    """For each annotator, the chance of departing from the crowd with other `suspects` by luck.

    A departure is what neither the others' votes nor one's `habits` (annotators × labels) explain.
    Those of spammers and careless people are unrelated, and those of dissenters coincide.
    """
    n, n_labels = habits.shape
    rows = np.flatnonzero(suspects[data.annotator])
    company = np.bincount(data.item[rows], minlength=len(data.items))
    crowd = data.votes(True, ~suspects[data.annotator])[data.item[rows], 0]
    item, who, size = data.item[rows], data.annotator[rows], crowd.sum(axis=1, keepdims=True)
    own = np.eye(n_labels)[data.label[rows]] - habits[who]
    crowd = (crowd - size * crowd.sum(axis=0) / max(size.sum(), 1)) / size.clip(min=1)
    follows, spread = (np.bincount(who, (x * crowd).sum(axis=1), n) for x in (own, crowd))
    own -= (follows / (spread + 1))[who, None] * crowd
    energy = np.bincount(who, (own**2).sum(axis=1), n) / np.bincount(who, minlength=n).clip(min=1)
    own /= np.sqrt(energy + 1e-9)[who, None]

    cost = company**2 * ((company > 1) & (company**2 < MOST_PAIRS / 4))
    used = ((cost > 0) & (cost.cumsum() < MOST_PAIRS))[item] & (size[:, 0] > 0)
    if not used.any():
        return np.ones(n)
    item, who, own = item[used], who[used], own[used]

    def for_pairs(values: np.ndarray) -> sparse.csr_array:
        width = values.shape[1]
        places = who.repeat(width), (item[:, None] * width + np.arange(width)).ravel()
        table = sparse.csr_array((values.ravel(), places), (n, len(company) * width))
        pairs = table @ table.T
        return pairs - sparse.diags(pairs.diagonal())

    # An error of the crowd's is a departure for all who follow it, so a slight tie is discounted.
    excess = for_pairs(own) - SLIGHT * for_pairs(np.ones((len(who), 1)))
    variance = for_pairs(own**2) * (n_labels / max(n_labels - 1, 1))
    # With all the suspects at once, which finds a camp; and with each, which finds a pair.
    together = excess.sum(axis=1) / np.sqrt(variance.sum(axis=1) + 1)
    variance.data = (variance.data + 1) ** -0.5
    closest = excess.multiply(variance).max(axis=1).toarray().ravel()
    partners = np.diff(variance.indptr).clip(min=1)
    return np.minimum(special.ndtr(-together), special.ndtr(-closest) * partners)
