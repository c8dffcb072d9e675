"""From the options of `nm.read` to the shape of the table that they describe."""

from collections.abc import Mapping
from typing import Any

from nutmeg_pyro.data.reading import values
from nutmeg_pyro.data.reading.columns import KEY, USUAL_NAMES, VALUE, Column
from nutmeg_pyro.data.reading.layouts import platforms
from nutmeg_pyro.data.reading.layouts.shape import Shape
from nutmeg_pyro.errors import DataError, require_choice

#: What each layout's table looks like, and the options that have no meaning for it.
LAYOUTS = {
    "long": ("a row per annotation", ["annotator_columns", "item_columns"]),
    "wide": ("a row per item and a column per annotator", ["annotator", "label", "item_columns"]),
    "per_annotator": (
        "a row per annotator and a column per item",
        ["item", "label", "annotator_columns", "text", "split"],
    ),
}
RESPONDENT = Column("annotator", (*USUAL_NAMES["annotator"], *platforms.RESPONDENTS), False)


def names(option: Any) -> list[str]:
    return list(map(str, values.listed(option)))


def refuse_unused(options: Mapping[str, Any], reason: str) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise DataError(f"{given[0]} does not apply {reason}")


def shape(
    layout: str,
    named: Mapping[str, Any],
    carried: Mapping[str, Column],
    header: bool,
    keep: Any,
    drop: Any,
) -> Shape:
    """`named` holds the options that name columns."""
    require_choice("layout", layout, LAYOUTS)
    form, unused = LAYOUTS[layout]
    others = [f"layout={name} for {text}" for name, (text, _) in LAYOUTS.items() if name != layout]
    refuse_unused(
        {name: named[name] for name in unused},
        f"to layout={layout}, which has {form}. Leave it out, or set {', or '.join(others)}.",
    )
    given = {option: [Column(option, (name,)) for name in names(v)] for option, v in named.items()}
    carried = {name: given[name][0] for name in ("text", "split") if given[name]} | dict(carried)
    keyed = () if KEY in names(named["annotator"]) else (KEY,)
    item = Column("item", USUAL_NAMES["item"] + keyed, guesses=(("id", platforms.LABEL_STUDIO),))
    if layout == "long":
        across = None
        annotator = Column("annotator", USUAL_NAMES["annotator"], deferred=True)
        ids = {
            "item": given["item"] or [item._replace(deferred=True)],
            "annotator": given["annotator"] or [annotator],
        }
        answers = given["label"] or [Column("label", (*USUAL_NAMES["label"], VALUE))]
        checks = [] if given["item"] else platforms.CONTENT_COLUMNS
        checks = [*checks, *platforms.statuses(answers[0].key)]
    elif layout == "wide":
        across, answers, checks = "annotator", given["annotator_columns"], []
        ids = {"item": given["item"] or [item._replace(required=header and not answers)]}
        if answers and not given["item"]:
            checks = [RESPONDENT._replace(names=RESPONDENT.names[:-1])]
    else:
        across, answers = "item", given["item_columns"]
        ids, checks = {"annotator": given["annotator"] or [RESPONDENT]}, [*platforms.statuses("")]
    if across and len(answers) > 1:  # one pattern of several may match nothing in some file
        answers = [column._replace(required="*" not in column.key) for column in answers]
    keep, drop = (
        {str(name): value for name, value in values.as_mapping(option, mapping).items()}
        for option, mapping in {"keep": keep, "drop": drop}.items()
    )
    return Shape(ids, across, answers, carried, keep, drop, checks)
