"""A file of gold labels, spelled like the annotations that it belongs to."""

from typing import Any

import pandas as pd

from nutmeg_pyro.data.reading import sources, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Column, Request
from nutmeg_pyro.data.reading.grids import Dialect
from nutmeg_pyro.errors import DataError, examples


def read_gold(path: Any, annotations: pd.DataFrame, encoding: str = "utf-8") -> pd.DataFrame:
    names = ("item", "label", "subpopulation")
    request = Request([Column("gold", (name,), required=False) for name in names])
    tables = [
        sources.load(source, request, Dialect(encoding=encoding), Audit())
        for source in sources.expand(path)
    ]
    if absent := [name for name in names[:2] for table in tables if name not in table]:
        raise DataError(f"The gold file has no column {examples(absent, 1)}; rename one to that.")
    gold = pd.concat(tables)
    for name in gold:
        form = values.as_text if name == "item" else values.key
        known = annotations.get(name, pd.Series(dtype=object))
        distinct = known.cat.categories if hasattr(known, "cat") else known.unique()
        ours = {"": None} | {form(value): value for value in distinct}
        gold[name] = pd.array(
            [ours.get(form(v), v) for v in values.texts(gold[name])], dtype=object
        )
    return gold
