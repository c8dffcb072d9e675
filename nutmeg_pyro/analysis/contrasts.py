"""How far a set of annotators stands from the rest, in standard errors.

Answers are compared only within an item, so a contrast has mean zero for interchangeable annotators
however the items were dealt. Its variance does depend on the dealing, as does that of any shuffled
grouping, so each is divided by its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

PROBES = 16  # simulated habits, against which the strength of the real ones is measured
SMALLEST_PART = 10  # of an item that is split


@dataclass(frozen=True)
class Answers:
    """Annotations sorted by item, with the items numbered from 0 without gaps."""

    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    ordered: bool


@dataclass(frozen=True)
class _Habit:
    """Something that recurs from item to item: an annotator's way, or a pair's affinity."""

    item: np.ndarray  # of each occurrence
    owner: np.ndarray  # of each occurrence
    noise: np.ndarray  # what its squared weight adds to the variance, if no habit recurred
    reach: np.ndarray  # how many values it moves, net of the item's mean
    touches: sparse.csr_array | None = None  # occurrences × values, unless they are one to one

    def gathered(self, values: np.ndarray) -> np.ndarray:
        return values if self.touches is None else self.touches @ values

    def scattered(self, effects: np.ndarray) -> np.ndarray:
        return effects if self.touches is None else self.touches.T @ effects


class _Contrast:
    """Weighted sums of values that are centred within items, and their variances.

    The variance is that of shuffling the answers within each item, plus the covariance between
    items that share a habit. A habit's strength comes from the values alone, never the groups.
    """

    def __init__(self, item: np.ndarray, values: np.ndarray, habits: list[_Habit]) -> None:
        self.item, size = item, np.bincount(item)
        self.by_item, self.size = _summing(item), size.astype(np.float32)[:, None]
        self.values = self.centred(values)
        spread = np.sqrt(np.bincount(item, (self.values**2).sum(1)) / (size - 1))
        totals = [_summing(habit.owner, spread[habit.item]) for habit in habits]

        def recurrence(field: np.ndarray) -> list[float]:
            """For each habit, the covariance between different occurrences of one owner."""
            found = []
            for habit, total in zip(habits, totals, strict=True):
                own = habit.gathered(field)
                each = (total @ own) ** 2 - total.power(2) @ own**2
                count = np.bincount(habit.owner)
                found.append(each.sum(1) @ ((count > 1) / count))
            return found

        rng, expected = np.random.default_rng(0), []
        for habit, total in zip(habits, totals, strict=True):
            draws = rng.choice(np.array([-1, 1], np.float32), (total.shape[0], PROBES))
            expected.append(recurrence(self.centred(habit.scattered(total.T @ draws))))
        strengths = optimize.nnls(np.array(expected).T / PROBES, recurrence(self.values))[0]
        strengths = strengths.clip(max=2)  # above 1 only by chance, where little recurs

        self.terms = []
        for habit, total, strength in zip(habits, totals, strengths, strict=True):
            shared = strength * spread[habit.item] ** 2
            own = np.stack([habit.noise, habit.noise - shared]).astype(np.float32)
            # A busy annotator's thousandth answer says little more about their group, so the part
            # of a contrast that a habit can imitate counts for less the more often it recurs.
            kept = 1 / (1 + strength * np.bincount(habit.owner, habit.reach)[habit.owner])
            discount = ((1 - kept) / habit.reach).astype(np.float32)[:, None]
            self.terms.append((habit, own, total, strength, discount))

    def centred(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32, copy=False)
        return values - (self.by_item @ values / self.size).take(self.item, axis=0)

    def __call__(self, marked: np.ndarray) -> np.ndarray:
        """From values × sets, the marked values' excess in standard errors, as sets × columns."""
        weights = self.centred(marked)
        for habit, *_, discount in self.terms:
            weights -= habit.scattered(discount * habit.gathered(weights))
        weights = self.centred(weights)
        noise, variance = parts = np.zeros((2, marked.shape[1]))
        for habit, own, total, strength, _ in self.terms:
            gathered = habit.gathered(weights)
            parts += own @ gathered**2
            variance += strength * ((total @ gathered) ** 2).sum(0)
        error = np.sqrt(np.maximum(variance, 0.05 * noise).clip(min=0))[:, None]  # if overshot
        excess = weights.T @ self.values
        return np.divide(excess, error, out=np.zeros(excess.shape), where=error > 0)


class Shift:
    """Does a set give some labels, or higher ones, more often than others on the same items?"""

    FEWEST_ANSWERS = 2  # to each item

    def __init__(self, answers: Answers) -> None:
        item, label, labels = answers.item, answers.label[:, None], np.unique(answers.label)
        values = (label > labels[:-1] if answers.ordered else label == labels).astype(np.float32)
        size = np.bincount(item)
        squares = np.bincount(item, values.sum(1)) - ((_summing(item) @ values) ** 2).sum(1) / size
        self.annotator = answers.annotator
        noise = (squares / (size - 1))[item]
        person = _Habit(item, _dense(self.annotator), noise, np.ones(len(item)))
        self.contrast = _Contrast(item, values, [person])

    def __call__(self, members: np.ndarray) -> np.ndarray:
        """One value for each column of `members`, a mask of annotators × sets."""
        return np.linalg.norm(self.contrast(members.take(self.annotator, axis=0)), axis=1)


class Disagreement:
    """Are two answers to an item further apart when just one is from the set?"""

    FEWEST_ANSWERS = 3

    def __init__(self, answers: Answers) -> None:
        size = np.bincount(answers.item)
        first, second = pairs_within(answers.item)
        item, gap = answers.item[first], np.abs(answers.label[first] - answers.label[second])
        distance = gap if answers.ordered else gap.clip(max=1)
        self.pair = answers.annotator[first], answers.annotator[second]
        shape = len(answers.item), len(first)
        touching = _summing(first, shape=shape) + _summing(second, shape=shape)

        # Mantel's variance: distances split into a part that is the sum of an effect of each
        # answer, with n - 1 degrees of freedom, and the rest, with n (n - 3) / 2.
        centred = distance - (np.bincount(item, distance) / np.bincount(item))[item]
        additive = np.bincount(answers.item, (touching @ centred) ** 2) / (size - 2)
        rest = (np.bincount(item, centred**2) - additive) / (size * (size - 3) / 2).clip(min=1)
        per_answer = (additive / (size - 1) - rest) / (size - 2)

        low, high = np.minimum(*self.pair), np.maximum(*self.pair)
        noise, reach = per_answer[answers.item], size[answers.item] - 2
        habits = [
            _Habit(answers.item, _dense(answers.annotator), noise, reach, touching),
            _Habit(item, _dense(low * (high.max() + 1) + high), rest[item], np.ones(len(item))),
        ]
        self.contrast = _Contrast(item, distance[:, None], habits)

    def __call__(self, members: np.ndarray) -> np.ndarray:
        first, second = (members.take(annotator, axis=0) for annotator in self.pair)
        return self.contrast(first != second)[:, 0]


def pairs_within(item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every two rows that have the same item. The rows are sorted by item."""
    later = np.bincount(item).cumsum()[item] - 1 - np.arange(len(item))
    first = np.repeat(np.arange(len(later)), later)
    return first, first + 1 + np.arange(len(first)) - (later.cumsum() - later)[first]


def split_crowded(
    rows: np.ndarray, item: np.ndarray, most_pairs: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Past `most_pairs`, split crowded items at random. Rows come and go sorted by item."""
    size = np.bincount(item)
    if size @ (size - 1) // 2 <= most_pairs:
        return rows, item
    rows = rows[np.lexsort((rng.random(len(rows)), item))]
    parts = -(-size // max(2 * most_pairs // len(rows), SMALLEST_PART))
    item = (parts.cumsum() - parts)[item] + np.arange(len(rows)) % parts[item]
    order = np.argsort(item, kind="stable")
    return rows[order], item[order]


def _summing(
    owner: np.ndarray, weights: np.ndarray | None = None, shape: tuple[int, int] | None = None
) -> sparse.csr_array:
    """The matrix that adds up each owner's rows."""
    weights = np.ones(len(owner)) if weights is None else weights
    return sparse.csr_array((weights.astype(np.float32), (owner, np.arange(len(owner)))), shape)


def _dense(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_inverse=True)[1]
