"""A second table, with a row per annotator or per item."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.data.reading import options, sources, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import (
    FILE,
    FOLDER,
    KEY,
    POSITION,
    USUAL_NAMES,
    Column,
    Misfit,
    Request,
)
from nutmeg_pyro.data.reading.layouts.filters import Filter
from nutmeg_pyro.errors import DataError, examples

USUAL_IDS = {"annotator": options.RESPONDENT.names, "item": (*USUAL_NAMES["item"], KEY)}


def load(
    path: Any, role: str, key: Any, columns: list[Column], dialect: sources.Dialect, audit: Audit
) -> pd.DataFrame:
    """`columns`, indexed by the IDs that the table has under `key`."""
    usual = key in (None, FILE, FOLDER, POSITION) or "*" in str(key)
    who = Column(f"{role}_id", USUAL_IDS[role] if usual else (str(key),))
    own = Audit(files=audit.files)  # its rows are not annotations, so they are not counted
    request = Request([who, *columns])
    try:
        table = pd.concat(sources.load(f, request, dialect, own) for f in sources.expand(path))
    except Misfit as error:
        raise Misfit(f"The {role} file", error.column, error.header) from None
    return table.set_index(values.texts(table[who.key]).rename(role))


def filtered(
    table: pd.DataFrame, rule: Filter, ids: pd.Series, audit: Audit
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that pass `rule`, and which of `ids` fail it. `keep` fails those without a row."""
    passing, ids = table[~rule.fails(table[rule.column.key], audit)], values.texts(ids)
    listed = ids.isin(table.index) | (rule.column.option == "keep")
    return passing, (listed & ~ids.isin(passing.index)).to_numpy()


def matched(
    table: pd.DataFrame, ids: pd.Series, expected: Sequence[bool], audit: Audit
) -> pd.DataFrame:
    """The rows that belong to `ids`, indexed as those are written. Not all are `expected` in it."""
    role, source = str(ids.name), f"the {ids.name} file"
    ours = {values.as_text(name): name for name in ids.unique()}
    found = table.index.isin(list(ours))
    if not found.any():
        raise DataError(
            f"No {role} is in {source}: the annotations have {examples(ours, 3)} and it has "
            f"{examples(table.index.unique(), 3)}. Name its ID column with {role}_id=."
        )
    if absent := sorted(set(map(values.as_text, ids[expected].unique())) - set(table.index)):
        audit.note(f"{len(absent):,} {role}s are not in {source}: {examples(absent, 3)}.")
    if not found.all():
        audit.note(f"{(~found).sum():,} rows of {source} belong to no {role}.")
    return table[found].rename(index=ours)
