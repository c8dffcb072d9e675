"""One source's table, long or wide, as a row per answer."""

import fnmatch
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.data.cleaning import spelling
from nutmeg_pyro.data.reading import values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Column, Request
from nutmeg_pyro.errors import DataError, examples

TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
ROUNDED = re.compile(r"-?\d[.,]\d+E\+\d\d")
STATUS = Column("drop", ("AssignmentStatus",), required=False)


@dataclass(frozen=True)
class Shape:
    """Which columns hold what. A wide table has no annotator or label column."""

    item: list[Column]
    annotator: Column | None
    label: Column | None
    annotator_columns: list[str]
    carried: Mapping[str, Column]  # copied through, under these names
    keep: Mapping[str, Any]
    drop: Mapping[str, Any]

    @cached_property
    def request(self) -> Request:
        columns = [*self.item, *filter(None, [self.annotator, self.label]), *self.carried.values()]
        columns += [Column("keep", (name,)) for name in self.keep]
        columns += [Column("drop", (name,)) for name in self.drop]
        if self.label is not None:
            return Request([*columns, STATUS])
        plain = [name for name in self.annotator_columns if "*" not in name]
        return Request(columns + [Column("annotator_columns", (n,)) for n in plain], rest=True)

    def answers(self, table: pd.DataFrame, source: str, audit: Audit) -> pd.DataFrame:
        table = self._filtered(table, audit)
        answers = [self.label.key] if self.label else self._annotator_names(table, source)
        table = self._without_total(table, answers, audit)
        parts = [table[column.key] for column in self.item if column.key in table]
        if len(parts) > 1:
            blank = np.logical_and.reduce([values.texts(part) == "" for part in parts])
            parts = [values.joined(parts).mask(blank, "")]
        item = _ids(parts[0]) if parts else pd.Series(table.index.astype(str), table.index)
        carried = {name: table[c.key] for name, c in self.carried.items() if c.key in table}
        frame = pd.DataFrame({"item": item, **carried})
        if self.annotator and self.label:
            frame = frame.assign(annotator=_ids(table[self.annotator.key]), label=table[answers[0]])
        else:
            cells = np.column_stack([values.texts(table[name]) for name in answers])
            if not self.annotator_columns:
                _refuse_remarks(cells, answers, source)
            row, column = np.nonzero(cells != "")
            audit.left_out["item without annotations"] += len(table) - len(np.unique(row))
            who = np.array(answers, dtype=object)[column]
            frame = frame.iloc[row].assign(annotator=who, label=cells[row, column])
        return _identified(frame, source, audit)

    def _filtered(self, table: pd.DataFrame, audit: Audit) -> pd.DataFrame:
        for name, wanted in self.keep.items():
            kept = values.is_among(table[name], values.listed(wanted))
            if len(table) and not kept.any():
                audit.note(f"keep matches no row; {name} holds {examples(table[name].unique())}.")
            table = audit.drop(table, ~kept, f"filtered by {name}")
        for name, unwanted in self.drop.items():
            dropped = values.is_among(table[name], values.listed(unwanted))
            table = audit.drop(table, dropped, f"filtered by {name}")
        if STATUS.key in table and values.is_among(table[STATUS.key], ["Rejected"]).any():
            audit.note(
                "Rejected assignments are kept; drop={AssignmentStatus:Rejected} drops them."
            )
        return table

    def _annotator_names(self, table: pd.DataFrame, source: str) -> list[str]:
        used = {c.key for c in self.request.columns if c.option != "annotator_columns"}
        patterns = [spelling(name).replace("[", "[[]") for name in self.annotator_columns] or ["*"]
        names = [name for name in table.columns if name not in used]
        found = [n for n in names if any(fnmatch.fnmatchcase(spelling(n), p) for p in patterns)]
        if not found:
            raise DataError(
                f"{source} has no annotators' columns among [{examples(names, 12)}]. Check "
                "annotator_columns= and delimiter=."
            )
        return found

    def _without_total(self, table: pd.DataFrame, answers: list[str], audit: Audit) -> pd.DataFrame:
        """Drop a last row headed 'Total' that cannot be an annotation."""
        if len(table) < 2 or not any(
            spelling(cell).rstrip(":") in TOTALS for cell in table.iloc[-1]
        ):
            return table
        if self.annotator:
            ids = [table[column.key].iloc[-1:] for column in [*self.item, self.annotator]]
            is_total = any(values.texts(part).iloc[0] == "" for part in ids)
        else:
            cells = np.column_stack([values.texts(table[name]) for name in answers])
            is_total = not set(cells[-1]) <= {"", *cells[:-1].ravel()}
        return audit.drop(table, is_total & (np.arange(len(table)) == len(table) - 1), "total row")


def _refuse_remarks(cells: np.ndarray, names: list[str], source: str) -> None:
    """A column of words that nobody else answers with is more likely notes than an annotator."""
    used = [{spelling(cell) for cell in set(column)} - {""} for column in cells.T]
    users = Counter(answer for answers in used for answer in answers)
    odd = [
        name
        for name, answers in zip(names, used, strict=True)
        if answers and all(users[a] == 1 and any(map(str.isalpha, a)) for a in answers)
    ]
    if odd and max(users.values()) > 1:
        raise DataError(
            f"{source} has columns that share no answer with the others ({examples(odd)}). Name "
            "the annotators' columns with annotator_columns=, or give '*' if they all are."
        )


def _ids(column: pd.Series) -> pd.Series:
    """Integers from a typed source stay integers; everything else is text."""
    complete = pd.api.types.is_integer_dtype(column) and not column.isna().any()
    return column if complete else values.texts(column)


def _identified(frame: pd.DataFrame, source: str, audit: Audit) -> pd.DataFrame:
    for name in ("item", "annotator"):
        blank = (frame[name] == "").to_numpy(bool)
        if blank.any():
            answered = frame.index[blank][values.texts(frame["label"][blank]) != ""].unique()
            if len(answered):
                raise DataError(
                    f"{source} has a label but no {name} in {len(answered):,} rows "
                    f"({examples(answered)}). Fill them in (unmerge any merged cells), or leave "
                    'them out with drop={COLUMN:""}.'
                )
            frame = audit.drop(frame, blank, "blank label")
        if rounded := [v for v in frame[name].unique() if ROUNDED.fullmatch(str(v))]:
            audit.note(
                f"A spreadsheet seems to have rounded {name} IDs ({examples(rounded, 2)}), which "
                "can merge different ones. Use the original export."
            )
    return frame
