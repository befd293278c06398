"""What is made from the settings for people to read: the page of options, and the order of `--help`."""

from pathlib import Path

from burstfit.cli.reference import reference


def test_the_page_of_options_is_current():
    page = (Path(__file__).parents[2] / "docs/options.md").read_text(encoding="utf-8")
    assert page == reference(), "Rewrite it: python -m burstfit.cli.reference > docs/options.md"


def test_the_help_of_fit_leads_with_the_most_used_options(cli):
    leading, _, rest = cli("fit", "--help").out.partition("Reading the table")
    assert "Most used" in leading and "--half-life" in leading and "--sampler" not in leading and "--sampler" in rest
