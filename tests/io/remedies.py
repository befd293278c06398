"""Following the advice in a message, as a user would. Options are found by the form of `messages.option`."""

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
    advice = re.split(r"[.;] ", message, maxsplit=1)[-1]  # What comes before it states the fault.
    found = []
    for keyword in KEYWORDS:
        named = re.escape(option(keyword))
        with_value = re.escape(option(keyword, 0).removesuffix("0"))
        for value, replaced in re.findall(rf"\b{with_value}({LITERAL})(?: in place of `(\w+)`)?", advice):
            if str(ast.literal_eval(value)) != str(given.get(keyword)):
                found.append([without(given, replaced) | {keyword: ast.literal_eval(value)}])
        if keyword in given and re.search(rf"{named}.*Leave it\s+out", message):
            found.append([without(given, keyword)])
        is_advised = re.search(rf"(?i:give|(choose|name) [^.;]*with) {named}", advice)
        if is_advised and keyword not in given and keyword not in NEEDS_A_FILE:
            found.append([given | {keyword: ast.literal_eval(name)} for name in re.findall(QUOTED, message)])
    return found


def without(options, keyword):
    return {name: value for name, value in options.items() if name != keyword}


def dead_ends(table, given, message):
    """The remedies in the message that lead to no data set, even if the advice that follows them is taken too."""
    unrelated = {keyword for keyword in given if not mentions(message, keyword, given[keyword])}
    return [
        (message, readings)
        for readings in remedies(message, given)
        if not any(leads_to_counts(table, options, options.keys() - given.keys(), unrelated) for options in readings)
    ]


def mentions(message, keyword, value):
    return option(keyword) in message or (isinstance(value, str) and repr(value) in message)


def leads_to_counts(table, options, advised, unrelated, steps=MOST_STEPS):
    """Whether the table is read with these options, or with those that further messages lead to.

    Taking back an `advised` keyword does not count. An `unrelated` one may turn out to be a second mistake, and go.
    """
    try:
        read_counts(table, **options)
    except BurstfitError as error:
        message = str(error)
        further = [reading for readings in remedies(message, options) for reading in readings]
        further += [
            without(options, name) for name in unrelated & options.keys() if mentions(message, name, options[name])
        ]
        further = [reading for reading in further if advised <= reading.keys()]
        return steps > 1 and any(leads_to_counts(table, reading, advised, unrelated, steps - 1) for reading in further)
    return True
