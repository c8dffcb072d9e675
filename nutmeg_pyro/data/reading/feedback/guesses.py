"""The ways in which a sample may be laid out, each as the options that might read it so."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from os.path import commonprefix
from typing import Any

from nutmeg_pyro.data.reading import options
from nutmeg_pyro.data.reading.columns import FILE, FOLDER, KEY, POSITION, Column
from nutmeg_pyro.data.reading.feedback.sample import (
    FEW,
    Fields,
    answers,
    block,
    is_question,
)
from nutmeg_pyro.data.reading.layouts import platforms

#: Parts of the names that each role's column tends to have, likeliest first.
HINTS = {
    "annotator": [
        "annotator|worker|rater|voter|coder|labell?er|participant|respondent|response ?id|turk",
        "user|judge|person|expert|reviewer|created_by|completed_by|session|subject(?!_ids)",
    ],
    "item": [
        r"item|task(?!answers|_hash|_label|$)|instance|hitid|_input_hash|subject_ids",
        r"(?<![a-z])id[sx]?$|(?-i:Id$)|^\(key\)$",
    ],
    "label": [
        "label|^accept$|rating|choice|class|verdict",
        "answer|response|value|score|vote|annot|output",
    ],
}
DERIVED = re.compile(r"^(soft|hard|gold|number|hint)|task_label$", re.IGNORECASE)
OPTION = r"(?<=[:._])[^:._]+$"  # as in tone.rude
Options = dict[str, Any]


def hinted(role: str, names: Iterable[str]) -> list[str]:
    """Those whose last part suggests `role`, or for a label any part."""
    parts = [(re.sub(r"(?<=\w{4})\.(id|name|email)$", " id", n).split(".")[-1], n) for n in names]
    parts += [(name, name) for _, name in parts if role == "label"]
    found = (name for hint in HINTS[role] for part, name in parts if re.search(hint, part, re.I))
    return list(dict.fromkeys(found))


class Guesses:
    def __init__(self, asked: Options, fields: Fields, rows: int) -> None:
        self.asked, self.fields, self.rows = asked, fields, rows
        self.numbered = _families(fields, r"\d+(?!.*\d)")
        self.questions = [name for name in fields if is_question(name) and name != KEY]
        alike = dict.fromkeys(block({name: fields[name] for name in self.questions}))
        people = hinted("annotator", [*self.numbered, *fields])
        if sum(name in alike for name in people) > 1:  # a column each, unless of each slot's rater
            people = [
                p for p in people if p not in alike and (p in fields or len(self.numbered) > 1)
            ]
        self.people, self.items = people, [n for n in hinted("item", fields) if n not in people[:1]]
        self.alike = [name for name in alike if name not in people[:1] + self.items[:1]]

    def long(self, several: bool) -> Iterator[list[Options]]:
        """For each column that may be the label, the likeliest annotators and items."""
        fields, people, numbered = self.fields, self.people, self.numbered
        keyed = [name for name in fields if any(isinstance(cell, dict) for cell in fields[name])]
        alike = {*self.alike, *keyed}
        repeated = {p: names for p, names in numbered.items() if alike.issuperset(names)}
        taken = {*people, *self.items[:1], *(name for own in repeated.values() for name in own)}
        for pattern, parts in _families(
            list(repeated), OPTION
        ).items():  # a box per slot and option
            repeated = {pattern: repeated[parts[0]]} | {
                p: repeated[p] for p in repeated if p not in parts
            }
        few = [n for n in self.questions if 1 < len(answers(fields[n])) <= FEW or n in keyed]
        boxes = _families([name for name in fields if len(answers(fields[name])) < 3], OPTION)
        labels = [n for n in [*repeated, *few, *boxes] if n not in taken and not DERIVED.search(n)]
        varied = [name for name in self.questions if len(answers(fields[name])) > FEW]
        for label in (
            self._given("label") or list(dict.fromkeys(hinted("label", labels) + labels))[:4]
        ):
            inside = label in keyed or len(fields.get(str(label), [])) > self.rows
            whose = people[:2] + [None] * inside + [POSITION] * (inside and not people)
            size = len(repeated.get(str(label), []))
            slots = [
                p for p, names in numbered.items() if len(names) == size and names[0] not in taken
            ]
            what = [name for name in slots[:1] + self.items[:2] + varied[:1] if name not in whose]
            annotators = self._given("annotator") or whose + [FILE, FOLDER] * several
            pairs = product(annotators, self._given("item") or dict.fromkeys(what))
            tries = [
                {"layout": "long", "item": i, "annotator": a, "label": label} for a, i in pairs
            ]
            for keep in self._questions(str(label)):
                yield [tried | {"keep": keep} for tried in tries]

    def _questions(self, label: str) -> list[Any]:
        """Filters that each choose one question, if a row's records answer several."""
        for name, cells in self.fields.items():
            outer, _, field = name.rpartition(".")
            beside = label.startswith(f"{outer}.") and name != label and len(cells) > self.rows
            if beside and field in ("task", "name", "question") and 1 < len(answers(cells)) <= FEW:
                return [(self.asked["keep"] or {}) | {name: q} for q in dict.fromkeys(cells) if q][
                    :3
                ]
        return [self.asked["keep"]]

    def matrices(self) -> Iterator[list[Options]]:
        """A row per annotator or per item; both if nothing says which."""
        if len(self.alike) < 2 or set(self.people) & set(self.numbered):
            return
        rest = [name for name in self.questions if name not in self.people[:1] + self.items[:1]]
        start, end = (commonprefix([name[::n] for name in self.alike])[::n] for n in (1, -1))  # noqa: RUF071
        extra = {n for n in rest if n.startswith(start) and n.endswith(end)} - set(self.alike)
        pattern = f"{start}*{end}" if start or end else None
        columns = self.alike if extra and len(self.alike) < 3 * FEW else pattern
        survey = any(map(platforms.is_metadata, set(self.fields) - set(self.items)))
        if (
            self.people
            or survey
            or not (set(self.items) - {KEY} or hinted("annotator", self.alike))
        ):
            who = [*self._given("annotator"), *self.people, None][0]
            yield [{"layout": "per_annotator", "annotator": who, "item_columns": columns}]
        if not self.people and (self.items or not survey):
            what = [*self._given("item"), *self.items, None][0]
            yield [{"layout": "wide", "item": what, "annotator_columns": columns}]

    def headless(self) -> Iterator[list[Options]]:
        for item in (1, 2) if len(self.fields) == 3 else ():
            yield [
                {"layout": "long", "header": False, "item": item, "annotator": 3 - item, "label": 3}
            ]
        yield [{"layout": "wide", "header": False, "item": None}]

    def _given(self, role: str) -> list[Any]:
        """The user's own choice, if it is there."""
        names, header = options.names(self.asked[role]), [*self.fields, FILE, FOLDER, POSITION]
        return (
            [self.asked[role]]
            if names and all(Column(role, (n,)).find(header) for n in names)
            else []
        )


def _families(names: Iterable[str], part: str) -> dict[str, list[str]]:
    """The patterns that cover two or more names, with a star for this `part` of them."""
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(re.sub(part, "*", name), []).append(name)
    return {pattern: members for pattern, members in found.items() if len(members) > 1}
