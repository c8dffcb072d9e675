"""Tables for a paper."""

import pandas as pd

#: What pandas leaves unescaped, and LaTeX would misprint or take for an argument of `\\`.
SIGNS = str.maketrans(
    {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def to_latex(table: pd.DataFrame) -> str:
    """A `tabular` with booktabs' rules, in which users' text stays text."""
    style = table.style.hide().format(_cell, escape="latex", na_rep="--")
    return str(style.format_index(_cell, axis=1, escape="latex").to_latex(hrules=True))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.3f}" if not 0 < abs(value) < 0.001 else f"{value:.1e}"
    return " ".join(str(value).split()).translate(SIGNS)
