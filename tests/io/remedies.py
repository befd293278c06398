"""Following the advice in a message, as a user would. It finds options by the form that `messages.option` gives them."""

import ast
import re
from dataclasses import fields

from burstfit import BurstfitError, read_counts
from burstfit.messages import option
from burstfit.settings.reading import ReadSettings

KEYWORDS = [field.name for field in fields(ReadSettings) if field.name != "table"]
NEEDS_A_FILE = {"cell_info", "genes_file", "samples", "half_life"}
QUOTED = r"'(?:[^'\\]|\\.)*'"
LITERAL = rf"{QUOTED}|True|\d+(?:\.\d+)?"
MOST_STEPS = 3


def remedies(message, given):
    """For each remedy in the message: the sets of options that a user might take it to mean."""
    found = []
    for keyword in KEYWORDS:
        named = re.escape(option(keyword))
        with_value = re.escape(option(keyword, 0).removesuffix("0"))
        for value, replaced in re.findall(rf"\b{with_value}({LITERAL})(?: in place of `(\w+)`)?", message):
            if str(ast.literal_eval(value)) != str(given.get(keyword)):
                found.append([without(given, replaced) | {keyword: ast.literal_eval(value)}])
        if keyword in given and re.search(rf"{named}.*Leave it\s+out", message):
            found.append([without(given, keyword)])
        is_advised = re.search(rf"([Gg]ive|with) {named}", message)
        if is_advised and keyword not in given and keyword not in NEEDS_A_FILE:
            found.append([given | {keyword: ast.literal_eval(name)} for name in re.findall(QUOTED, message)])
    return found


def without(options, keyword):
    return {name: value for name, value in options.items() if name != keyword}


def dead_ends(table, given, message, steps=MOST_STEPS):
    """The remedies in the message that lead to no data set, even if the advice that follows them is taken too."""
    return [
        (message, readings)
        for readings in remedies(message, given)
        if not any(leads_to_counts(table, options, steps, kept=options.keys() - given.keys()) for options in readings)
    ]


def leads_to_counts(table, options, steps, kept):
    """Advice to take back an option that was itself advised does not count, so those keywords are `kept`."""
    try:
        read_counts(table, **options)
    except BurstfitError as error:
        further = [reading for readings in remedies(str(error), options) for reading in readings]
        further = [reading for reading in further if kept <= reading.keys()]
        return steps > 1 and any(leads_to_counts(table, reading, steps - 1, kept) for reading in further)
    return True
