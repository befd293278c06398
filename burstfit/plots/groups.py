"""The groups of cells that a figure has room for, and what it calls them."""

import re
from typing import NamedTuple

import pandas as pd

from burstfit.messages import option
from burstfit.plots.page import Page
from burstfit.plots.text import told_apart
from burstfit.readable.selection import Selection


class Group(NamedTuple):
    """One group of cells. A run without groups has a single one, whose name and label are empty."""

    name: str
    """As the table has it."""
    label: str
    """As the figure shows it."""
    rows: pd.DataFrame


def first_groups(page: Page, chosen: Selection, most: int) -> list[Group]:
    """The first `most` groups. Where there are more, the page gets a remark that says so."""
    labels = group_labels(chosen)
    if len(labels) > most:
        page.remarks.append(f"These are the first {most} of {len(labels):,} groups; {option('group')} draws any other.")
    return [Group(name, labels[name], chosen.rows[chosen.rows["group"] == name]) for name in list(labels)[:most]]


def group_labels(chosen: Selection) -> dict[str, str]:
    """Each group's label by its name. A bare number gets the name of its column, as in `day 3`."""
    columns = chosen.rows.filter(regex="^group")  # `diff` has `group_a` and `group_b`
    names = pd.unique(columns.to_numpy().ravel()).tolist()
    grouped_by = chosen.reading_options.get("by")
    if isinstance(grouped_by, list | tuple):
        grouped_by = ":".join(map(str, grouped_by))
    return {
        name: f"{grouped_by} {name}" if grouped_by and re.fullmatch(r"[-+.\d]+", name) else distinct
        for name, distinct in zip(names, told_apart(names), strict=True)
    }
