"""From demographic columns to one subpopulation per annotator."""

import bisect
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.data import cleaning, limits
from nutmeg_pyro.data.annotations import MISSING, factorize
from nutmeg_pyro.data.reading import values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.errors import DataError, examples

MISSING_VALUES = ("", "nan", "na", "DATA_EXPIRED", "DATA EXPIRED", "CONSENT_REVOKED")
OTHER = "(other)"


@dataclass(frozen=True)
class Grouper:
    """Turns the rows of `people`, which has an `annotator` column, into groups."""

    people: pd.DataFrame
    missing: Sequence[Any]
    renaming: values.Renaming
    bins: Mapping[str, Sequence[float]]  # by the column's spelling
    conflicts: str
    audit: Audit

    def __call__(self, columns: list[str], annotators: pd.Series) -> pd.Series:
        """The group of each of `annotators`, crossed from `columns`."""
        parts = [self._cleaned(self.people[name]) for name in columns]
        known = np.logical_and.reduce([(part != MISSING).to_numpy() for part in parts])
        group = values.joined(parts)[known]
        if len(parts) > 1:
            group = values.each_distinct(group, self.renaming)
        who, names = factorize(self.people["annotator"][known])
        codes, groups = factorize(group)
        limits.check_distinct("subpopulation", groups, limits.MAX_SUBPOPULATIONS)
        membership, torn = cleaning.memberships(who, codes, names, groups, self.conflicts)
        what = values.JOINER.join(columns)
        if torn:
            self.audit.note(
                f"{torn:,} annotators have several {what}; each has their most frequent."
            )
        if partly := self.people["annotator"][~known].drop_duplicates().isin(names).sum():
            self.audit.note(
                f"{partly:,} annotators give {what} in some rows only; it serves for all."
            )
        of = dict(zip(names, groups.take(membership), strict=True))
        return values.each_distinct(annotators, lambda annotator: of.get(annotator, MISSING))

    def _cleaned(self, column: pd.Series) -> pd.Series:
        absent = set(map(values.key, [*self.missing, MISSING]))
        edges = self.bins.get(cleaning.spelling(column.name))

        def clean(value: Any) -> str:
            text = self.renaming(value)
            if values.key(text) in absent:
                return MISSING
            return (
                (text or "(blank)") if edges is None else self.renaming(_bin(text, edges, column))
            )

        return values.one_spelling(values.each_distinct(column, clean), "subpopulation", self.audit)


def bin_edges(bins: Any, columns: list[str]) -> dict[str, list[float]]:
    """`bins` as edges by column. A plain list serves when there is only one column."""
    if bins is None:
        return {}
    if not isinstance(bins, Mapping) and len(columns) == 1:
        bins = {columns[0]: bins}
    known = set(map(cleaning.spelling, columns))
    if not isinstance(bins, Mapping) or not known >= set(map(cleaning.spelling, bins)):
        raise DataError(
            f"subpopulation_bins must say which of the columns [{examples(columns)}] to bin, "
            "as in {age:[30,40,50]}."
        )
    edges = {cleaning.spelling(name): values.listed(given) for name, given in bins.items()}
    for given in edges.values():
        numeric = given and all(isinstance(edge, numbers.Real) for edge in given)
        if not numeric or any(low >= high for low, high in pairwise(given)):
            raise DataError(f"subpopulation_bins has {given}; give rising numbers, as [30,40,50].")
    return edges


def _bin(text: str, edges: Sequence[float], column: pd.Series) -> str:
    value = values.number(text)
    if value is None:
        raise DataError(
            f"{column.name!r} cannot be binned: {examples([text])} is not a number. Add it to "
            "missing=, or give it a number with subpopulation_map=."
        )
    n = bisect.bisect_right(edges, value)
    if n == len(edges):
        return f"{edges[-1]:g} and over"
    return f"{edges[n - 1]:g} to under {edges[n]:g}" if n else f"under {edges[0]:g}"


def matched(people: pd.DataFrame, annotators: pd.Series, source: str, audit: Audit) -> pd.DataFrame:
    """The rows of an annotator file that belong to `annotators`, with their IDs."""
    ours = {values.as_text(name): name for name in annotators.unique()}
    theirs = values.texts(people["annotator"])
    found = theirs.isin(list(ours)).to_numpy()
    if not found.any():
        raise DataError(
            f"No annotator is in {source}: the annotations have {examples(ours, 3)} and it has "
            f"{examples(theirs.unique(), 3)}. Name its ID column with annotator_id=."
        )
    if absent := sorted(ours.keys() - set(theirs)):
        audit.note(f"{len(absent):,} annotators are not in {source}: {examples(absent, 3)}.")
    if not found.all():
        audit.note(f"{(~found).sum():,} rows of {source} belong to no annotator.")
    return people[found].assign(annotator=theirs[found].map(ours))


def without_small(frame: pd.DataFrame, share: float, merge: bool, audit: Audit) -> pd.DataFrame:
    """Drop or pool the subpopulations that have `share` of the annotations or less."""
    group = frame["subpopulation"]
    shares = group.value_counts(normalize=True).drop(MISSING, errors="ignore")
    small = sorted(shares.index[shares <= share])
    if not small:
        return frame
    fate = f"merged into {OTHER}" if merge else "left out"
    audit.note(f"Small subpopulations are {fate}: {examples(small, 10)}.")
    if merge:
        return frame.assign(subpopulation=group.mask(group.isin(small), OTHER))
    return audit.drop(frame, group.isin(small), "small subpopulation")
