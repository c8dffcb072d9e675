"""From the options of `nm.read` to the shape of the table that they describe."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from nutmeg_pyro.data.reading import sources, values
from nutmeg_pyro.data.reading.columns import KEY, POSITION, USUAL_NAMES, VALUE, Column
from nutmeg_pyro.data.reading.layouts import filters, platforms
from nutmeg_pyro.data.reading.layouts.shape import Shape
from nutmeg_pyro.errors import DataError, examples, require_choice, require_share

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
RESERVED = ("item", "annotator", "label", "text", "split", "subpopulation")
FACT = "fact "  # users' columns travel under this prefix, so that none collides with ours


def names(option: Any) -> list[str]:
    return list(map(str, values.listed(option)))


def checked(given: Mapping[str, Any]) -> SimpleNamespace:
    """The options, unless they contradict one another."""
    asked = SimpleNamespace(**given)

    def refuse(options: list[str], reason: str) -> None:
        if unused := [name for name in options if getattr(asked, name) is not None]:
            raise DataError(f"{unused[0]} does not apply {reason}")

    require_choice("layout", asked.layout, LAYOUTS)
    require_choice("format", asked.format, [None, *sources.FORMATS])
    require_choice("small_subpopulations", asked.small_subpopulations, ["drop", "merge"])
    require_choice("count_unticked", asked.count_unticked, [None, True, False])
    require_share("min_subpopulation_share", asked.min_subpopulation_share)
    for name in ("header", "quotes", "drop_missing"):
        require_choice(name, given[name], [True, False])
    asked.delimiter = "\t" if asked.delimiter in ("tab", r"\t") else asked.delimiter
    if asked.delimiter is not None and len(str(asked.delimiter)) != 1:
        raise DataError(f"delimiter is {asked.delimiter!r}; set it to one character, or to tab.")
    if (separator := asked.label_separator) is not None:
        if not isinstance(separator, str) or not separator:
            raise DataError(f"label_separator is {separator!r}; give text, such as ';'.")
        refuse(["binarize_at"], "with label_separator; set only one.")

    wide = asked.layout == "wide"
    if asked.annotator_file is None:
        theirs = ["annotator_id", "annotator_sheet", "annotator_encoding"]
        refuse(theirs, "without annotator_file; set that too, or leave it out.")
    elif asked.annotator_id is None:
        asked.annotator_id, asked.annotator = asked.annotator, None if wide else asked.annotator
    if asked.item_file is None:
        refuse(["item_id"], "without item_file; set that too.")
    elif not (asked.item_features or asked.attributes or asked.keep or asked.drop):
        refuse(["item_file"], "without item_features or attributes; name its columns there.")
    form, unused = LAYOUTS[asked.layout]
    others = [f"layout={name} for {text}" for name, (text, _) in LAYOUTS.items() if text != form]
    fix = f"Leave it out, or set {', or '.join(others)}."
    refuse(unused, f"to layout={asked.layout}, which has {form}. {fix}")

    made = {"time"} if asked.time is not None else set()
    made |= {"judge"} if asked.judges is not None else set()
    if clash := set(names(asked.attributes)) & {*RESERVED, *made}:
        raise DataError(f"attributes cannot include {examples(clash)}; rename that column.")
    if "annotator" in names(asked.subpopulation):
        raise DataError("subpopulation cannot be the column 'annotator'; choose a group's column.")
    if wide and names(asked.subpopulation) and asked.annotator_file is None:
        raise DataError(
            "A wide table cannot hold subpopulations; give them in annotator_file=. If each row "
            "is a person, set layout=per_annotator."
        )
    return asked


def columns(asked: SimpleNamespace, *options: str) -> list[Column]:
    """The columns that these options name. A mapping names them by its keys."""
    given = {option: getattr(asked, option) for option in options}
    if not isinstance(given.get("judges", {}), Mapping):
        del given["judges"]  # it names annotators
    found = [Column(option, (name,)) for option, value in given.items() for name in names(value)]
    if given.get("subpopulation", "") is None:
        found.append(Column("subpopulation", ("subpopulation",), required=False))
    return found


def shape(asked: SimpleNamespace) -> Shape:
    keyed = () if KEY in names(asked.annotator) else (KEY,)
    item = Column("item", USUAL_NAMES["item"] + keyed, guesses=(("id", platforms.LABEL_STUDIO),))
    items, annotators = columns(asked, "item"), columns(asked, "annotator")
    answers = columns(asked, "label", "annotator_columns", "item_columns")
    if asked.layout == "long":
        across, annotator = None, Column("annotator", USUAL_NAMES["annotator"], deferred=True)
        ids = {
            "item": items or [item._replace(deferred=True)],
            "annotator": annotators or [annotator],
        }
        ids = {
            k: [c._replace(deferred=True) if c.key == POSITION else c for c in ids[k]] for k in ids
        }
        answers = answers or [Column("label", (*USUAL_NAMES["label"], VALUE))]
        checks = [*([] if items else platforms.CONTENT_COLUMNS), *filters.statuses(answers[0].key)]
        checks += platforms.final_answer(answers[0])
    elif asked.layout == "wide":
        across, ids = (
            "annotator",
            {"item": items or [item._replace(required=asked.header and not answers)]},
        )
        checks = [RESPONDENT._replace(names=RESPONDENT.names[:-1])] if answers and not items else []
    else:
        across, ids, checks = (
            "item",
            {"annotator": annotators or [RESPONDENT]},
            [*filters.statuses()],
        )
    if across and len(answers) > 1:  # one pattern of several may match nothing in some file
        answers = [column._replace(required="*" not in column.key) for column in answers]

    carried = {column.option: column for column in columns(asked, "text", "split", "time")[::-1]}
    if asked.time is None and asked.duplicates in ("first", "last"):
        carried["time"] = Column("time", platforms.TIMES, required=False)
    of_people = ["annotator_features", "judges"] + ["subpopulation"] * (asked.layout != "wide")
    for facts, files in [
        (columns(asked, "item_features"), [asked.item_file]),
        (columns(asked, *of_people), [asked.annotator_file]),
        (columns(asked, "attributes"), [asked.annotator_file, asked.item_file]),
    ]:
        nowhere_else = all(file is None for file in files)
        carried |= {FACT + c.key: c._replace(required=c.required and nowhere_else) for c in facts}
    rules = [
        filters.Filter(Column(option, (str(name),)), values.listed(value))
        for option in ("keep", "drop")
        for name, value in values.as_mapping(option, getattr(asked, option)).items()
    ]
    excluded = [
        column._replace(required="*" not in column.key) for column in columns(asked, "exclude")
    ]
    boxes = asked.label_separator is not None, asked.count_unticked
    return Shape(ids, across, answers, carried, rules, excluded, checks, *boxes)
