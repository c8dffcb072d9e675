"""When the options do not fit a source: try likely ones on it, and offer those that work."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice, product
from os.path import commonprefix
from typing import Any

import pandas as pd

from nutmeg_pyro.data.reading import values
from nutmeg_pyro.data.reading.columns import FILE, FOLDER, KEY, POSITION, Column, Misfit, Misreading
from nutmeg_pyro.data.reading.feedback.preview import (
    FEW,
    Fields,
    Sample,
    answers,
    block,
    is_question,
    may_answer,
)
from nutmeg_pyro.data.reading.layouts import choices, platforms
from nutmeg_pyro.data.reading.options import LAYOUTS
from nutmeg_pyro.errors import DataError, counted, examples, nearest

#: Parts of the names that each role's column tends to have, likeliest first.
HINTS = {
    "annotator": [
        "annotator|worker|rater|voter|coder|labell?er|participant|respondent|response ?id|turk",
        "user|judge|person|expert|reviewer|completed_by|session|subject(?!_ids)|model",
    ],
    "item": [
        r"item|task(?!answers|_hash|_label|$)|instance|hitid|_input_hash|subject_ids",
        r"(?<![a-z])id[sx]?$|(?-i:Id$)",
        r"^\(key\)$",
    ],
    "label": [
        "label|^accept$|rating|choice|class|verdict",
        "answer|response|value|score|vote|annotation|output|result",
    ],
}
DERIVED = re.compile(r"^(soft|hard|gold|number|hint)", re.IGNORECASE)
MOST_TRIES, MOST_OFFERS = 8, 2  # for each reading; and of readings
Options = dict[str, Any]
Attempt = Callable[[Options], pd.DataFrame]


def explained(
    error: Misreading, asked: Options, sample: Sample, several: bool, attempt: Attempt
) -> Misreading:
    """`error`, with the changes to `asked` for which `attempt` gives sound annotations."""
    fields, message = sample.fields(sample.table), str(error)
    if isinstance(error, Misfit):
        own = error.source.startswith(sample.source)
        error = Misfit(error.source, error.column, list(fields) if own else error.header)
        if mended := _mended(error, asked, attempt):
            return Misreading(f"{error} That may be a typing error.\nTry {_offer(*mended)}")
        message = " ".join(filter(None, [str(error), _remark(error, asked, sample, fields)]))
        if not own or error.column.option not in (*HINTS, "item_columns", "annotator_columns"):
            return Misreading(message)
    working = (
        _first_sound(group, asked, attempt) for group in _readings(asked, sample, fields, several)
    )
    offers = list(islice(filter(None, working), MOST_OFFERS))
    offers.sort(key=lambda offer: offer[1]["item"].nunique() < offer[1]["annotator"].nunique())
    lines = [f"{'Or try' if n else 'Try'} {_offer(*offer)}" for n, offer in enumerate(offers)]
    return Misreading("\n".join([message, *lines]))


def _mended(error: Misfit, asked: Options, attempt: Attempt) -> tuple[Options, pd.DataFrame] | None:
    option, typed = error.column.option, error.column.key
    meant = nearest(typed, set(error.header) - {typed}, 0.8)
    if meant is None or (value := asked.get(option)) is None or isinstance(value, Mapping):
        return None
    names = [meant if str(name) == typed else str(name) for name in values.listed(value)]
    changes = {option: names if len(names) > 1 else meant}
    try:
        return changes, attempt(asked | changes)
    except DataError:
        return None


def _remark(error: Misfit, asked: Options, sample: Sample, fields: Fields) -> str:
    """What is wrong, where no options can be offered for it."""
    if re.fullmatch(r"[^\s,]+(,[^\s,]+)+", error.column.key):
        return "For several columns, write [a,b] in quotes; to run each in turn, add -m."
    if error.column.option == "annotator" and asked["layout"] == "per_annotator":
        return "Name a column of IDs with annotator=, or leave it out to number rows."
    counts = [n for n, cells in fields.items() if all(map(str.isdecimal, answers(cells) or "-"))]
    tables = [pd.DataFrame([c for c in cells if isinstance(c, dict)]) for cells in fields.values()]
    tables.append(sample.table.filter(set(counts) - set(_hinted("item", counts))))
    if not _hinted("annotator", fields) and any(map(choices.look_like_tallies, tables)):
        return f"These look like {choices.TALLIES}."
    return "It seems to be one column; if it has more, set delimiter=." * (len(fields) == 1)


def _hinted(role: str, names: Iterable[str]) -> list[str]:
    """Those whose last part suggests `role`, or for a label any part."""
    parts = [(re.sub(r"(?<=\w{4})\.(id|name|email)$", " id", n).split(".")[-1], n) for n in names]
    parts += [(name, name) for _, name in parts if role == "label"]
    found = (name for hint in HINTS[role] for part, name in parts if re.search(hint, part, re.I))
    return list(dict.fromkeys(found))


def _readings(asked: Options, sample: Sample, fields: Fields, several: bool) -> Iterator[Any]:
    """Ways in which the source may be laid out, each as the options that might read it so."""

    def given(role: str) -> list[Any]:
        names = list(map(str, values.listed(asked[role])))
        found = all(n.startswith("(") or Column(role, (n,)).find(list(fields)) for n in names)
        return [asked[role]] if names and found else []

    numbered = _families(fields, r"\d+(?!.*\d)")
    boxes = _families([n for n in fields if len(answers(fields[n])) < 3], r"(?<=[:._])[^:._]+$")
    people, items = _hinted("annotator", [*numbered, *fields]), _hinted("item", fields)
    matrix = block({n: fields[n] for n in fields if n in sample.table and is_question(n)})
    if len(set(people) & set(matrix)) > 1:  # a column for each, unless they hold a slot's rater
        people = [n for n in people if n not in matrix and (n in fields or len(numbered) > 1)]
    items = [name for name in items if name not in people[:1]]
    matrix = [name for name in matrix if name not in people[:1] + items[:1]]
    repeated = [p for p, names in numbered.items() if all(n in matrix for n in names)]
    covered = [*people, *items[:1], *(name for p in repeated for name in numbered[p])]
    labels = [n for n, cells in fields.items() if may_answer(n, cells) and not DERIVED.match(n)]
    labels = [name for name in [*repeated, *labels, *boxes] if name not in covered]
    for label in given("label") or list(dict.fromkeys(_hinted("label", labels) + labels))[:4]:
        cells, size = fields.get(str(label), []), len(numbered.get(str(label), []))
        inside = len(cells) > len(sample.table) or any(isinstance(c, dict) for c in cells)
        whose = people[:2] + [None] * inside + [POSITION] * (inside and not people)
        slots = [p for p, own in numbered.items() if len(own) == size and p not in labels + people]
        varied = [n for n in fields if len(answers(fields[n])) > FEW and is_question(n)]
        what = dict.fromkeys(
            name for name in slots[:1] + items[:2] + varied[:1] if name not in whose
        )
        pairs = product(
            given("annotator") or whose + [FILE, FOLDER] * several, given("item") or what
        )
        yield ({"layout": "long", "item": i, "annotator": a, "label": label} for a, i in pairs)

    rest = [n for n in sample.table if n not in people[:1] + items[:1] and is_question(n)]
    columns, survey = (
        _pattern(matrix, rest),
        any(map(platforms.is_metadata, set(fields) - set(items))),
    )
    recurring = [
        h for h in sample.header if answers([h.question or h]) & answers(fields.get(h, []))
    ]
    if 2 * len(recurring) > len(fields) > 2:  # its first row is like the others
        headless = [{"layout": "long", "item": i, "annotator": 3 - i, "label": 3} for i in (1, 2)]
        for changes in headless * (len(fields) == 3) + [{"layout": "wide", "item": None}]:
            yield [changes | {"header": False}]
    elif len(matrix) > 1 and not set(people) & set(numbered):
        if people or survey or not (set(items) - {KEY} or _hinted("annotator", matrix)):
            rows = given("annotator") or people[:1] or [None]
            yield [{"layout": "per_annotator", "annotator": rows[0], "item_columns": columns}]
        if not people and (items or not survey):
            rows = given("item") or items[:1] or [None]
            yield [{"layout": "wide", "item": rows[0], "annotator_columns": columns}]


def _families(names: Iterable[str], part: str) -> dict[str, list[str]]:
    """The patterns that cover two or more names, with a star for this `part` of them."""
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(re.sub(part, "*", name), []).append(name)
    return {pattern: members for pattern, members in found.items() if len(members) > 1}


def _pattern(chosen: list[str], among: list[str]) -> str | list[str] | None:
    """The shortest way to name the `chosen` columns."""
    start, end = commonprefix(chosen), commonprefix([n[::-1] for n in chosen])[::-1]  # noqa: RUF071
    covered = {name for name in among if name.startswith(start) and name.endswith(end)}
    return (f"{start}*{end}" if start or end else None) if covered <= set(chosen) else chosen


def _first_sound(
    tries: Iterable[Options], asked: Options, attempt: Attempt
) -> tuple[Options, pd.DataFrame] | None:
    """The first options under which items have several annotators, who differ as raters do."""
    for options in islice(tries, MOST_TRIES):
        options |= dict.fromkeys(LAYOUTS[options["layout"]][1])
        changes = {k: v for k, v in options.items() if v != asked[k] and (v != k or asked[k])}
        settled = {"duplicates": "last"} if asked["duplicates"] == "error" else {}
        try:
            frame = attempt(asked | changes | settled)
        except DataError:
            continue
        read, label = frame.attrs["read"], frame["label"]
        conflicts = read["left_out"].get("conflicting duplicate", 0) if settled else 0
        varied = all(
            label.groupby(frame[role]).nunique().max() > 1 for role in ("item", "annotator")
        )
        if (
            frame["item"].duplicated().mean() > 0.05
            and 1 < label.nunique() <= max(FEW, len(frame) / 10)
            and (varied or _hinted("label", [str(options["label"])]))
            and conflicts < len(frame) / 10
            and choices.TALLIES not in " ".join(read["notices"])
        ):
            return changes | (settled if conflicts else {}), frame
    return None


def _offer(changes: Options, frame: pd.DataFrame) -> str:
    overrides = " ".join(_override(name, value) for name, value in changes.items())
    found = {role: frame[role].unique() for role in ("item", "annotator", "label")}
    counts = [f"{counted(len(own), role)} ({examples(own, 3)})" for role, own in found.items()]
    total = counted(len(frame), "annotation")
    return f"{overrides} (from Python, without data.): {total}, {', '.join(counts)}."


def _override(option: str, value: Any) -> str:
    """An argument that gives `value` as it is, through a shell and the config."""
    if isinstance(value, list):
        text = f"[{','.join(_word(name, ',[]{}') for name in value)}]"
    else:
        text = _word(value, "") if isinstance(value, str) else json.dumps(value)
    return shlex.quote(f"data.{option}={text}")


def _word(name: str, special: str) -> str:
    name = " ".join(name.split())  # on one line, which names the same column
    plain = not re.search(r"""^["'\[{]|\$\{|\\|^null$""", name) and not set(name) & set(special)
    return name if plain else '"' + name.replace('"', r"\"").replace("${", r"\${") + '"'
