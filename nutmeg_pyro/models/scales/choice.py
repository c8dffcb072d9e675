"""Tell a long scale from numbered classes by the raw answers, where fitting both costs too much."""

import numpy as np
from scipy import sparse

from nutmeg_pyro.data.annotations import Annotations


def fall_near_each_other(data: Annotations) -> bool:
    """Whether an item's answers are near each other beyond chance, more than they are the same.

    Classes agree exactly or miss by any distance. Ratings seldom agree, and miss by little.
    """
    votes = sparse.csr_array((np.ones(len(data)), (data.item, data.label)))
    given = votes.sum(axis=0)
    pairs, by_chance = (votes.T @ votes).toarray() - np.diag(given), np.outer(given, given)
    distance = np.abs(np.subtract.outer(*[np.arange(len(given))] * 2))
    misses, chance_misses = pairs * (distance > 0), by_chance * (distance > 0)
    if not misses.any():
        return not pairs.any()
    sameness = 1 - (misses.sum() / pairs.sum()) / (chance_misses.sum() / by_chance.sum())
    miss, chance_miss = (np.average(distance, weights=own) for own in (misses, chance_misses))
    return bool(1 - miss / chance_miss > sameness / 2)
