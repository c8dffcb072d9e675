"""When the columns do not fit: what the file seems to be, and the options that would read it."""

import difflib
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from os.path import commonprefix
from typing import Any

import pandas as pd

from nutmeg_pyro.data.reading import nested, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import FILE, KEY, USUAL_NAMES, VALUE, Column, Misfit
from nutmeg_pyro.data.reading.layouts import choices, platforms
from nutmeg_pyro.data.reading.layouts.shape import Shape
from nutmeg_pyro.data.reading.options import LAYOUTS

#: Parts of the names that each role's column tends to have, likeliest first.
HINTS = {
    "annotator": [
        "annotator|worker|rater|voter|coder|labell?er|participant|respondent|response ?id",
        "user|judge|person|subject|completed_by|session",
    ],
    "item": [
        r"item|task(?!answers|_hash)|instance|hitid|_input_hash",
        r"(?<![a-z])id$|Id$",
        "text",
    ],
    "label": ["label|^accept$|rating|choice|class", "answer|response|value|score|vote|annotation"],
}
SEVERAL = "For several columns, write [a,b] in quotes; to run each in turn, add -m."
PER_CHOICE = "It seems to have a column per choice"
TYPO = "That may be a typing error"
STAMP = re.compile(r"_at$|(?<![a-z])(time|date)|Time|Date")
FEW = 12  # the most different values that a column of labels is taken to have
Options = dict[str, Any]


def explained(error: Misfit, sample: pd.DataFrame, shape: Shape, several: bool) -> Misfit:
    source, column, _ = error.parts
    sample, questions = platforms.without_headings(sample.head(nested.SAMPLE_ROWS), [], Audit())
    fields = dict(field for name in sample for field in _fields(name, sample[name].tolist()))
    if re.fullmatch(r"[^\s,]+(,[^\s,]+)+", column.key):
        seems, options = SEVERAL, {}
    elif close := _mended(column, fields):
        seems, options = TYPO, close
    elif questions and shape.across != "item":
        seems, options = "It seems to be a survey's export", {"layout": "per_annotator"}
        options |= {"item_columns": "Q*"} if any(name.startswith("Q") for name in fields) else {}
    elif column.option == "annotator" and shape.across == "item":
        seems, options = "Name a column of IDs with annotator=, or leave it out to number rows.", {}
    elif column.option in (*HINTS, "item_columns", "annotator_columns"):
        seems, options = _guess(sample, fields, shape, several)
    else:
        seems, options = "", {}
    return Misfit(source, column, list(fields), _advice(seems, options))


def mistyped(error: Misfit) -> Misfit:
    """The same error, with the nearest name if one is near."""
    close = _mended(*error.parts[1:])
    return Misfit(*error.parts, _advice(TYPO, close)) if close else error


def _mended(column: Column, names: Iterable[str]) -> Options:
    close = difflib.get_close_matches(column.key, names, 1, 0.8)
    return {column.option: close[0]} if close and len(column.names) == 1 else {}


def _advice(seems: str, options: Options) -> str:
    overrides = " ".join(_override(name, value) for name, value in options.items())
    return f"{seems}. Try {overrides} (from Python, without data.)." if options else seems


def _fields(name: str, cells: list[Any], depth: int = 3) -> Iterator[tuple[str, list[Any]]]:
    """A column's values, and those of each field within it, with lists opened."""
    cells = list(map(nested.parsed, cells))
    cells = [part for cell in cells for part in (cell if isinstance(cell, list) else [cell])]
    objects = [cell for cell in cells if isinstance(cell, dict)]
    inner = {key: [o.get(key) for o in objects] for o in objects[:FEW] for key in o}
    if not inner or not depth or 2 * len(_block(inner)) > len(inner) or "taxonomy" in inner:
        yield name, cells  # its keys are IDs or choices
    else:
        for key, column in inner.items():
            yield from _fields(f"{name}.{key}", column, depth - 1)


def _answers(cells: list[Any]) -> set[str]:
    return {values.key(cell) for cell in cells if not isinstance(cell, dict)} - {""}


def _may_be_labels(name: str, cells: list[Any]) -> bool:
    keyed = any(isinstance(cell, dict) for cell in cells)
    derived = re.search(r"_id$|^(soft|hard|gold|number)", name, re.IGNORECASE)
    return not derived and (keyed or 1 < len(_answers(cells)) <= FEW)


def _block(fields: dict[str, list[Any]]) -> list[str]:
    """The columns that draw on one small set of answers."""
    used = {name: found for name, cells in fields.items() if len(found := _answers(cells)) > 0}
    users = Counter(answer for found in used.values() if len(found) <= FEW for answer in found)
    return [
        name
        for name, found in used.items()
        if len(found) <= FEW and 2 * sum(users[answer] > 1 for answer in found) >= len(found)
    ]


def _guess(
    sample: pd.DataFrame, fields: dict[str, list[Any]], shape: Shape, several: bool
) -> tuple[str, Options]:
    asked = {column.option: column for column in shape.request.columns[::-1] if column.required}
    roles: Options = {}
    for role, hints in HINTS.items():
        free = [name for name in fields if name not in roles.values()]
        if role == "label":
            free = [n for n in free if _may_be_labels(n, fields[n])]
        given = asked[role].find(free) if role in asked else {}
        named = [free[n] for n in given][:1]
        for hint in hints:  # a field's own name counts before that of the object it is in
            named += [name for name in free if re.search(hint, name.split(".")[-1], re.I)]
            named += [name for name in free if re.search(hint, name, re.I)]
        if named:
            roles[role] = named[0]
    ids = [roles[role] for role in ("item", "annotator") if role in roles]
    rest = [name for name in fields if name not in ids and not platforms.is_metadata(name)]
    block = _block({name: fields[name] for name in rest if name in sample})
    prefix = commonprefix(block)  # noqa: RUF071  (of names, not of paths)
    alone = prefix and all(name in block for name in rest if name.startswith(prefix))
    pattern = f"{prefix}*" if alone else block if len(block) <= FEW else None

    def unique(role: str) -> bool:
        return role in roles and len(_answers(fields[roles[role]])) == len(sample)

    cells = fields.get(roles.get("label", ""), [])
    if unique("item") and len(cells) == len(sample) and any(isinstance(c, dict) for c in cells):
        if choices.look_like_tallies(pd.DataFrame([c for c in cells if isinstance(c, dict)])):
            return f"These look like {choices.TALLIES}.", {}
        keyed = roles | {"annotator": None}
        return "It seems to hold labels keyed by annotator", _long(keyed, shape)
    if len(ids) == 2 and (potato := [n.split(":::")[0] for n in rest if ":::" in n]):
        return PER_CHOICE, _long(roles | {"label": f"{potato[0]}:::*"}, shape)
    if len(block) > 1 and _answers(list(sample)) & _answers(fields[block[0]]) and not roles:
        matrix = {"layout": "wide", "header": False}
        return "It seems to be a table of labels with no header", matrix
    counts = [
        n for n in rest if n in sample and all(map(str.isdecimal, _answers(fields[n]) or "-"))
    ]
    if "annotator" not in roles and choices.look_like_tallies(sample[counts]):
        return f"These look like {choices.TALLIES}.", {}
    if len(block) > 1 and roles.get("label") in (None, *block):
        if unique("annotator") or ("item" not in roles and any(map(platforms.is_metadata, fields))):
            layout, down, across = "per_annotator", "annotator", "item"
        elif "annotator" not in roles:
            layout, down, across = "wide", "item", "annotator"
        else:
            return PER_CHOICE, _long(roles | {"label": pattern}, shape)
        options = {"layout": layout, down: roles.get(down), f"{across}_columns": pattern}
        unsure = f" (if its numbers are {choices.TALLIES})" * (block == counts and down == "item")
        options = {name: value for name, value in options.items() if value}
        return f"It seems to have {LAYOUTS[layout][0]}{unsure}", options
    if len(counts) > 1 and list(roles) == ["item"] and unique("item"):
        return f"These may be {choices.TALLIES}.", {}
    if "label" not in roles:
        few = [
            name for name in rest if _may_be_labels(name, fields[name]) and not STAMP.search(name)
        ]
        roles |= {"label": few[0]} if few else {}
    if "label" in roles and "annotator" not in roles and unique("item"):
        seems = "It seems to be one person's labels" + ", so give everyone's files" * (not several)
        return seems, _long(roles | {"annotator": FILE}, shape)
    if len(roles) == len(HINTS):
        return "It seems to hold one annotation after another", _long(roles, shape)
    if len(fields) == 1:
        return "It seems to be one column; if it has more, set delimiter=.", {}
    return "", {}


def _long(roles: Options, shape: Shape) -> Options:
    given = {column.option for column in shape.request.columns if len(column.names) == 1}
    usual = {role: () if role in given else (*USUAL_NAMES[role], KEY, VALUE) for role in roles}
    needed = {role: name for role, name in roles.items() if name and name not in usual[role]}
    return ({"layout": "long"} if shape.across else {}) | needed


def _override(option: str, value: Any) -> str:
    """An argument that gives `value` as it is, through a shell and the config."""
    if isinstance(value, list):
        text = f"[{','.join(_word(name, ',[]{}') for name in value)}]"
    else:
        text = _word(value, "") if isinstance(value, str) else json.dumps(value)
    return shlex.quote(f"data.{option}={text}")


def _word(name: str, special: str) -> str:
    plain = not re.search(r"""^["'\[{]|\$\{|\\|^null$""", name) and not set(name) & set(special)
    return name if plain else '"' + name.replace('"', r"\"").replace("${", r"\${") + '"'
