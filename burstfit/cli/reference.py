"""The manual's page of options, from the settings: `python -m burstfit.cli.reference > docs/options.md`."""

import sys
from collections import defaultdict
from dataclasses import MISSING
from typing import NamedTuple

from burstfit.cli import COMMANDS, command_function
from burstfit.cli.options import help_and_default, options_of
from burstfit.messages import flag
from burstfit.settings import Panel
from burstfit.settings.base import Declared

_PREFACE = """# Options

<!-- Written by `python -m burstfit.cli.reference > docs/options.md`. Edit the settings classes instead. -->

`burstfit COMMAND --help` lists one command's options. In Python, `--size-factor` is the keyword `size_factor`.
"""
_ARGUMENTS = "Arguments"


class _Entry(NamedTuple):
    """A line of the page. Commands that declare an option alike share it."""

    usage: str
    meaning: str


def reference() -> str:
    """A table for each heading of `--help`, in Markdown."""
    sections: dict[str, dict[_Entry, list[str]]] = {title: defaultdict(list) for title in (_ARGUMENTS, *Panel)}
    for function in map(command_function, COMMANDS):
        declared = options_of(function)
        for own in declared:
            if not own.option.hidden:
                title = _ARGUMENTS if own.positional else own.option.panel
                sections[title][_entry(own, [other.name for other in declared])].append(function.__name__)
    lines = [_PREFACE]
    for title, entries in sections.items():
        if entries:
            lines += [f"## {title}", "", "| Option | Commands | Meaning |", "|---|---|---|"]
            for entry in sorted(entries):
                cells = [f"`{entry.usage}`", ", ".join(entries[entry]), entry.meaning]
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
            lines.append("")
    return "\n".join(lines)


def _entry(declared: Declared, keywords: list[str]) -> _Entry:
    meaning, default = help_and_default(declared, keywords)
    if not (default is None or default is MISSING or isinstance(default, bool)):
        meaning += f" Default: {default}."
    value = "|".join(declared.option.choices) or declared.option.metavar or ""
    return _Entry(value if declared.positional else f"{flag(declared.name)} {value}".rstrip(), meaning)


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
