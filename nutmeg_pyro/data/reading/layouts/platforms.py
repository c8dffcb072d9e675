"""What platforms add to their exports: columns of their own, rows of headings, repeated tasks."""

import re

import numpy as np
import pandas as pd

from nutmeg_pyro.data.reading import nested, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import KEY, Column
from nutmeg_pyro.errors import DataError, examples

#: Columns that describe a response and answer nothing, in lower case and without punctuation.
METADATA = re.compile(
    # Qualtrics
    "(start|end|recorded)date|status|response(type|id|set)|ipaddress|progress|durationinseconds"
    "|finished|recipient(lastname|firstname|email)|external(data)?reference|userlanguage"
    "|location(latitude|longitude|accuracy)|distributionchannel"
    # Google Forms and Microsoft Forms
    "|timestamp|email(address)?|(user)?name|totalscore|id|(start|completion|lastmodified)time"
    # Polis, and Prolific's parameters
    "|participant|xid|groupid|n(comments|votes|agree|disagree)|prolificpid|studyid|sessionid"
)
#: Qualtrics' checks, typed-in texts, display orders and timings, and a Google quiz's marks.
EXTRAS = re.compile(
    r"^Q_[A-Z][A-Za-z]{2}|_TEXT$|_DO(_|$)|_(First Click|Last Click|Page Submit|Click Count)$"
    r"| \[(Score|Feedback)\]$"
)
IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")  # in single quotes in the legacy format
SENTENCE = re.compile(r"\S \S+ \S|[?？]|\S{12}")
RESPONDENTS = ("ResponseId", "Response ID", "participant", "Participant id", KEY)
LABEL_STUDIO = "annotation_id"  # a column of each of its exports

#: Per platform: a column that marks its exports, and those that show a task's content.
CONTENTS = {"HITId": ["Input.*"], LABEL_STUDIO: ["text", "image", "audio", "video"]}
CONTENT_COLUMNS = [
    Column("item", (), False, ((name, mark),))
    for mark, names in CONTENTS.items()
    for name in [*names, mark]
]


def statuses(label: str) -> dict[Column, list[str]]:
    """Columns whose values mark answers that the platform itself does not count."""
    passed = ["ignore"] if label == "answer" else ["ignore", "reject"]  # Prodigy's
    question = label.removesuffix(".value")
    argilla = ((f"{question}.status", question if question != label else f"{label}.users"),)
    return {
        Column("drop", ("AssignmentStatus",), False): ["Rejected"],
        Column("drop", (), False, (("was_cancelled", LABEL_STUDIO),)): ["true"],
        Column("drop", ("DistributionChannel",), False): ["preview", "test"],
        Column("drop", (), False, (("Status", "ResponseId"),)): ["Survey Preview", "Spam"],
        Column("drop", (), False, (("answer", "accept"), ("answer", "_task_hash"))): passed,
        Column("drop", (), False, argilla): ["discarded", "draft"],
    }


def note_statuses(table: pd.DataFrame, label: str, audit: Audit) -> None:
    for column, doubtful in statuses(label).items():
        name = column.key
        if name not in table or nested.holds(table[name], list, dict):
            continue
        if found := [value for value in doubtful if values.is_among(table[name], [value]).any()]:
            audit.note(
                f"Answers whose {name} is {' or '.join(found)} are kept; "
                f"drop={{{name}:[{','.join(found)}]}} drops them."
            )


def squeezed(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).casefold()


def is_metadata(name: str) -> bool:
    return bool(METADATA.fullmatch(squeezed(name)) or EXTRAS.search(name))


def without_headings(
    table: pd.DataFrame, items: list[str], audit: Audit
) -> tuple[pd.DataFrame, dict[str, str]]:
    """`table` less a survey's further rows of headings, and the question of each column."""
    top = [[values.as_text(cell) for cell in row] for row in table.head(2).to_numpy(object)]
    codes = [n for n, row in enumerate(top) if any(map(IMPORT_ID.match, row))]
    headings = top[: codes[0] + 1] if codes else top[: _asks(table, items)]
    if not headings:
        return table, {}
    # Exports that were pasted together repeat them.
    first = values.texts(table.iloc[:, 0]).to_numpy()
    again = np.isin(first, [row[0] for row in headings])
    again[again] = [list(map(values.as_text, r)) in headings for r in table[again].to_numpy(object)]
    questions = {} if codes[:1] == [0] else dict(zip(table.columns, top[0], strict=True))
    return audit.drop(table, again, "row of headings"), questions


def _asks(table: pd.DataFrame, items: list[str]) -> bool:
    """Whether the first row holds questions: it names an ID, or nobody answers in its words."""
    if len(table) < 2:
        return False
    if any(squeezed(cell) == "responseid" for cell in table.iloc[0]):
        return True
    if "StartDate" in table and squeezed(table["StartDate"].iloc[0]) == "startdate":
        return True
    cells = table[items].head(nested.SAMPLE_ROWS).map(values.as_text).to_numpy()
    own = {text for text in cells[0] if SENTENCE.search(text)} - {*cells[1:].ravel()}
    return len(own) == len(items) > 1


def contents(table: pd.DataFrame) -> dict[str, pd.Series]:
    """What each row's task showed, under the name that would make it the item."""
    for mark, names in CONTENTS.items():
        for name in names if mark in table else []:
            found = [table[n] for n in Column("item", (name,)).among(table.columns)]
            if found and not any(nested.holds(column, list, dict) for column in found):
                return {name: values.joined(list(map(values.texts, found)))}
    return {}


def check_tasks(item: pd.Series, content: pd.Series, name: str, audit: Audit) -> None:
    """A platform numbers its tasks anew for each project or posting."""
    pairs = pd.DataFrame({"item": item.array, "content": content.array}).drop_duplicates()
    pairs = pairs[pairs["content"].fillna("") != ""]
    fix = f"Set item={name}, or to a column of your own IDs"
    if len(torn := pairs["item"][pairs["item"].duplicated()]):
        raise DataError(
            f"The task {examples(torn, 1)} has more than one {name}, so these tasks seem to come "
            f"from projects that were numbered apart. {fix}."
        )
    if repeats := pairs["content"].duplicated().sum():
        audit.note(
            f"{repeats:,} tasks repeat the {name} of another, and count as separate items. {fix}, "
            "to join them."
        )
