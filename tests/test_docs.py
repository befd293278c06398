"""Every example in the README and the manual runs, and their links lead somewhere."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Set-up and maintenance: CI runs the first kind, and the benchmarks take minutes.
NOT_RUN = ("uv run pytest", "uv run python benchmarks/", ".ci/")


def run_line(cli, line):
    line, _, target = line.partition(" > ")
    piped = None
    for stage in line.split(" | "):
        program, *arguments = shlex.split(stage.removeprefix("uv run "), comments=True)
        assert program == "burstfit", f"put what cannot be tested in a text block: {line}"
        ran = cli(*arguments, stdin=piped)
        assert ran.status == 0, f"{line}\n{ran.err}"
        piped = ran.out
    if target:
        Path(target.strip()).write_text(piped)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli):
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {}
    for language, code in re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").replace("pip install uv && ", "").splitlines():
            if line.strip() and not line.startswith(("#", *NOT_RUN)):
                run_line(cli, line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = Path(os.path.normpath(page.parent / (target or page.name)))
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
