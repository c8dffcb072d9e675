"""One source's table, in any layout, as a row per answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.data.cleaning import spelling
from nutmeg_pyro.data.reading import nested, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Column, Misfit, Request, starred
from nutmeg_pyro.data.reading.layouts import choices, matrices, platforms
from nutmeg_pyro.errors import DataError, counted, examples

TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
CONTENT = "content of "


@dataclass(frozen=True)
class Shape:
    """Which columns hold what."""

    ids: Mapping[str, list[Column]]  # of the item and the annotator, or the one that rows are
    across: str | None  # the other one, which columns are
    answers: list[Column]  # none stands for every column that has no other use
    carried: Mapping[str, Column]  # copied through, under these names
    keep: Mapping[str, Any]
    drop: Mapping[str, Any]
    checks: list[Column]  # read only to be warned of

    @cached_property
    def others(self) -> list[Column]:
        columns = [column for role in self.ids.values() for column in role]
        columns += [Column("keep", (name,)) for name in self.keep]
        columns += [Column("drop", (name,)) for name in self.drop]
        return [*columns, *self.carried.values()]

    @cached_property
    def request(self) -> Request:
        rest = not self.answers or any(column.key == "*" for column in self.answers)
        return Request([*self.others, *self.answers, *self.checks], rest)

    def rows(self, table: pd.DataFrame, source: str, audit: Audit) -> pd.DataFrame:
        """The item, annotator and label of each answer, with what is carried along."""
        names = self._answer_names(table)
        asked = names if self.across == "item" else []
        table, questions = platforms.without_headings(table, asked, audit)
        if self.across:
            named = [column.key for column in self.answers]
            names = matrices.answer_columns(table, names, named, self.across, questions, audit)
        if not names:
            option = f"{self.across}_columns" if self.across else "label"
            raise Misfit(source, [*self.answers, Column(option, ("*",))][0], table.columns)
        if not self.across:
            table = self._unnested(table, names, source, audit)
        table = self._without_total(self._filtered(table, audit), names, audit)
        frame = pd.DataFrame(
            {role: _ids([table[name] for name in self._names(role, table)], table.index)
             for role in self.ids}
            | {name: table[c.key] for name, c in self.carried.items() if c.key in table}
        )  # fmt: skip
        if self.across:
            frame = self._melted(frame, matrices.cells(table, names, source), names, source, audit)
            if questions:
                frame = frame.assign(text=frame["item"].map(questions))
        else:
            frame = frame.assign(label=self._labels(table[names], source))
            if platforms.CONTENT_COLUMNS[0] in self.checks:
                frame = frame.assign(
                    **{CONTENT + k: v for k, v in platforms.contents(table).items()}
                )
        return _identified(frame, source, audit)

    def numbered(self, table: pd.DataFrame) -> list[str]:
        """The role that row numbers must fill, if any."""
        return [role for role in self.ids if self.across and not self._names(role, table)]

    def _names(self, role: str, table: pd.DataFrame) -> list[str]:
        return [name for column in self.ids[role] for name in column.among(table.columns)]

    def _answer_names(self, table: pd.DataFrame) -> list[str]:
        used = {name for column in self.others for name in column.among(table.columns)}
        found = {name for column in self.answers for name in column.among(table.columns)}
        if not self.across:  # a label's own column may also filter
            used -= {column.key for column in self.answers}
        return [name for name in table if name not in used and (name in found or not self.answers)]

    def _unnested(
        self, table: pd.DataFrame, names: list[str], source: str, audit: Audit
    ) -> pd.DataFrame:
        for role, (column, *_) in self.ids.items():
            if not self._names(role, table):
                objects = nested.opened(table[names[0]])
                if len(names) > 1 or not nested.holds(objects, dict):
                    raise Misfit(source, column, table.columns)
                top = [c for c in objects.head(nested.SAMPLE_ROWS) if isinstance(c, dict)]
                if choices.look_like_tallies(pd.DataFrame(top)):
                    audit.note(f"The values of {names[0]!r} look like {choices.TALLIES}.")
                table = nested.unkeyed(table.assign(**{names[0]: objects}), names[0], column.key)
        items, people = self._names("item", table), self._names("annotator", table)
        # An item's text may look like a list, so only one that is a list is opened.
        arrays = [name for name in table if nested.holds(table[name], np.ndarray)]
        top = table[people].head(nested.SAMPLE_ROWS)
        written = [name for name in people if any(str(v).startswith("[") for v in top[name])]
        opened = {name: nested.opened(table[name], name in written) for name in arrays + written}
        table = table.assign(**opened)
        if len(items) == len(people) == len(names) == 1:
            table = nested.with_comma_lists(table, [*items, *people, *names], audit)
        return nested.unnested(table, [*items, *people], names, source)

    def _labels(self, table: pd.DataFrame, source: str) -> pd.Series:
        patterns = [column.key for column in self.answers if "*" in column.key]
        if table.shape[1] == 1:
            label = choices.answers(table.iloc[:, 0], source)
            if not patterns or not choices.is_lone_tick(table.columns[0], values.texts(label)):
                return label
        options = [next(filter(None, (starred(p, n) for p in patterns)), n) for n in table]
        fix = "Choose one with label=, or set layout=wide or layout=per_annotator"
        return choices.ticked(table.set_axis(options, axis=1), source, fix)

    def _melted(
        self, frame: pd.DataFrame, cells: np.ndarray, names: list[str], source: str, audit: Audit
    ) -> pd.DataFrame:
        (down,), across = self.ids, str(self.across)
        matrices.check_columns(cells, names, across, bool(self.answers), source, audit)
        if across == "annotator":
            matrices.check_ends(cells, frame.index, audit)
        row, column = np.nonzero(cells != "")
        audit.left_out[f"{down} without annotations"] += len(frame) - len(np.unique(row))
        headings = values.texts(pd.Series(names, name=across)).array
        return frame.iloc[row].assign(**{across: headings[column]}, label=cells[row, column])

    def _filtered(self, table: pd.DataFrame, audit: Audit) -> pd.DataFrame:
        for name, wanted in self.keep.items():
            kept = values.is_among(table[name], values.listed(wanted))
            if len(table) and not kept.any():
                audit.note(f"keep matches no row; {name} holds {examples(table[name].unique())}.")
            table = audit.drop(table, ~kept, f"filtered by {name}")
        for name, unwanted in self.drop.items():
            dropped = values.is_among(table[name], values.listed(unwanted))
            table = audit.drop(table, dropped, f"filtered by {name}")
        platforms.note_statuses(table, self.answers[0].key if self.answers else "", audit)
        return table

    def _without_total(self, table: pd.DataFrame, answers: list[str], audit: Audit) -> pd.DataFrame:
        """Drop a last row headed 'Total' that cannot be an annotation."""
        if len(table) < 2 or not any(
            spelling(cell).rstrip(":") in TOTALS for cell in table.iloc[-1]
        ):
            return table
        if self.across:
            cells = table[answers].map(values.as_text).to_numpy()
            is_total = not set(cells[-1]) <= {"", *cells[:-1].ravel()}
        else:
            ids = [table[name].iloc[-1:] for role in self.ids for name in self._names(role, table)]
            is_total = any(values.texts(part).iloc[0] == "" for part in ids)
        return audit.drop(table, is_total & (np.arange(len(table)) == len(table) - 1), "total row")


def _ids(parts: list[pd.Series], rows: pd.Index) -> pd.Series:
    """Integers from a typed source stay integers; everything else is text."""
    if not parts:
        return pd.Series(rows.astype(str), rows)
    for part in parts:
        if pd.api.types.is_float_dtype(part) and (part.abs() >= 2**53).any():
            raise DataError(
                f"The IDs in {part.name!r} are stored as decimals, which keep 15 digits and can "
                "merge different ones. Save them as text, from the original export."
            )
    if len(parts) > 1:
        blank = np.logical_and.reduce([values.texts(part) == "" for part in parts])
        return values.joined(parts).mask(blank, "")
    complete = pd.api.types.is_integer_dtype(parts[0]) and not parts[0].isna().any()
    return parts[0] if complete else values.texts(parts[0])


def _identified(frame: pd.DataFrame, source: str, audit: Audit) -> pd.DataFrame:
    for name in ("item", "annotator"):
        blank = frame[name].isin(["", *values.ERRORS]).to_numpy(bool)
        if blank.any():
            answered = frame.index[blank][values.texts(frame["label"][blank]) != ""].unique()
            if len(answered):
                held = examples(frame[name][blank].iloc[:1]).replace("'", '"')
                raise DataError(
                    f"{source} has a label but no {name} in {counted(len(answered), 'row')} "
                    f"({examples(answered)}). Fill them in, or leave them out with "
                    f"drop={{COLUMN:{held}}}."
                )
            frame = audit.drop(frame, blank, "blank label")
    return frame
