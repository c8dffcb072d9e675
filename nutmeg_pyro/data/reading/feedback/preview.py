"""What a source's first rows hold, and which of their columns a read has used."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from nutmeg_pyro.data.reading import nested, sources, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Column, Request
from nutmeg_pyro.data.reading.layouts import platforms
from nutmeg_pyro.data.reading.layouts.shape import Shape
from nutmeg_pyro.errors import examples

FEW = 12  # the most different values that a column of labels is taken to have
MOST_CELLS = 2000
NO_ANSWER = re.compile(
    r"_id$|_at$|status$|(?<![a-z])(time|date)|(?-i:Time|Date|Id$)", re.IGNORECASE
)
Fields = dict[str, list[Any]]


class Sample:
    def __init__(self, source: Any, request: Request, dialect: sources.Dialect) -> None:
        audit, self.source = Audit(), sources.describe(source)
        self.table = sources.load(source, replace(request, sample=True), dialect, audit)
        self.header = list(audit.headings.values())

    def fields(self, names: Iterable[str]) -> Fields:
        """These columns' values, and those of each field within them."""
        return dict(field for name in names for field in _fields(name, self.table[name].tolist()))


def _fields(name: str, cells: list[Any], depth: int = 5) -> Iterator[tuple[str, list[Any]]]:
    cells = list(map(nested.parsed, cells))
    cells = [part for cell in cells for part in (cell if isinstance(cell, list) else [cell])]
    objects = [cell for cell in cells[:MOST_CELLS] if isinstance(cell, dict)]
    inner = {key: [o.get(key) for o in objects] for o in objects[:FEW] for key in o}
    records = [value for o in objects[:FEW] for value in o.values()]
    if not inner or not depth or 2 * len(block(inner)) > len(inner) or "taxonomy" in inner:
        yield name, cells[:MOST_CELLS]  # its keys are IDs or choices
        return
    if len(inner) > 1 and all(
        isinstance(r, dict) and r.keys() == records[0].keys() for r in records
    ):
        yield from _fields(name, [list(o.values()) for o in objects], depth - 1)  # keyed by ID
    if len(inner) <= 5 * FEW:
        for key, column in inner.items():
            yield from _fields(f"{name}.{key}", column, depth - 1)
    if any(cell and not isinstance(cell, dict) for cell in cells):
        yield name, [cell for cell in cells[:MOST_CELLS] if not isinstance(cell, dict)]


def answers(cells: Iterable[Any]) -> set[str]:
    return {values.key(cell) for cell in cells if not isinstance(cell, dict)} - {""}


def may_answer(name: str, cells: list[Any]) -> bool:
    few = 1 < len(answers(cells)) <= FEW or any(isinstance(cell, dict) for cell in cells)
    return few and is_question(name)


def is_question(name: str) -> bool:
    return not (NO_ANSWER.search(name) or platforms.is_metadata(name))


def block(fields: Fields) -> list[str]:
    """The columns that draw on one small set of answers."""
    used = {
        name: found for name, cells in fields.items() if 0 < len(found := answers(cells)) <= FEW
    }
    users = pd.Series([answer for found in used.values() for answer in found]).value_counts()
    return [name for name, own in used.items() if 2 * sum(users[a] > 1 for a in own) >= len(own)]


def summary(sample: Sample, shape: Shape, labels: pd.Series, audit: Audit) -> dict[str, Any]:
    """The columns that filled each role, and the unused ones that look like answers."""

    def held(columns: Iterable[Column]) -> list[str]:
        return [str(sample.header[n]) for column in columns for n in column.find(sample.header)]

    def named(column: Column) -> list[str]:
        return [column.key] if len(column.names) == 1 and "*" not in column.key else held([column])

    roles = dict(shape.ids) | ({} if shape.across else {"label": shape.answers})
    taken = {role: [name for c in columns for name in named(c)] for role, columns in roles.items()}
    asked = [*shape.others, *shape.answers]
    used = (
        sample.table.columns if shape.request.rest else held(c for c in asked if "." not in c.key)
    )
    fields = sample.fields(name for name in sample.table if name not in used)
    ids = [sample.table[name].map(str) for name in held(c for r in shape.ids.values() for c in r)]
    twins = list(sample.fields(held(shape.answers)[:1]).values())
    given, alike, others = answers(labels.head(MOST_CELLS)), list[str](), list[str]()
    for name, cells in fields.items():
        heading = next((h for h in sample.header if h == name), name)
        if any(c.find([heading]) for c in asked) or cells in twins or not is_question(name):
            continue
        own, texts = answers(cells), list(map(str, cells))
        if 2 * len(own & given) > len(own) and (len(own) > 1 or name in block(fields)):
            alike.append(name)
        elif may_answer(name, cells) and not any(_describes(texts, owners) for owners in ids):
            others.append(name)
    if alike and shape.across:
        audit.note(
            f"These columns hold the same answers, but are not read as {shape.across}s: "
            f"{examples(alike, 10)}. Name them in {shape.across}_columns, or else in exclude."
        )
    return {"across": shape.across, "columns": taken, "unused": alike + others}


def _describes(cells: list[str], owners: pd.Series) -> bool:
    """Whether each item or annotator has one value, as with a topic or an age."""
    pairs = set(zip(owners, cells, strict=False))
    return len(cells) == len(owners) > owners.nunique() == len(pairs)
