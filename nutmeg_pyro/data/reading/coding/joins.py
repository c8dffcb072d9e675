"""A second table, with a row per annotator or per item."""

from typing import Any

import pandas as pd

from nutmeg_pyro.data.reading import options, sources, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import FILE, FOLDER, KEY, USUAL_NAMES, Column, Misfit, Request
from nutmeg_pyro.data.reading.feedback import advice
from nutmeg_pyro.data.reading.sources.grids import Dialect
from nutmeg_pyro.errors import DataError, examples

USUAL_IDS = {"annotator": options.RESPONDENT.names, "item": (*USUAL_NAMES["item"], KEY)}


def joined(
    path: Any, key: Any, columns: list[Column], ids: pd.Series, dialect: Dialect, audit: Audit
) -> pd.DataFrame:
    """`columns` of the rows that belong to `ids`. The table's own IDs are under `key`."""
    role = str(ids.name)
    who = Column(f"{role}_id", USUAL_IDS[role] if key in (None, FILE, FOLDER) else (str(key),))
    own = Audit(files=audit.files)  # its rows are not annotations, so they are not counted
    request, source = Request([who, *columns]), f"the {role} file"
    try:
        table = pd.concat(sources.load(f, request, dialect, own) for f in sources.expand(path))
    except Misfit as error:
        raise advice.mistyped(error) from None

    ours = {values.as_text(name): name for name in ids.unique()}
    theirs = values.texts(table[who.key])
    found = theirs.isin(list(ours)).to_numpy()
    if not found.any():
        raise DataError(
            f"No {role} is in {source}: the annotations have {examples(ours, 3)} and it has "
            f"{examples(theirs.unique(), 3)}. Name its ID column with {role}_id=."
        )
    if absent := sorted(ours.keys() - set(theirs)):
        audit.note(f"{len(absent):,} {role}s are not in {source}: {examples(absent, 3)}.")
    if not found.all():
        audit.note(f"{(~found).sum():,} rows of {source} belong to no {role}.")
    table = table.loc[found, table.columns.isin([column.key for column in columns])]
    return table.assign(**{role: theirs[found].map(ours)})
