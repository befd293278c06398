import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import burstfit


@pytest.fixture
def run(cli):
    """Of two genes that nb describes, and one with two peaks."""
    rng = np.random.default_rng(0)
    genes = {name: rng.negative_binomial(2, 0.2, 300) for name in ("a", "b")}
    genes["peaks"] = rng.poisson(rng.choice([2, 40], 300))
    pd.DataFrame(genes).melt(var_name="gene", value_name="count").to_csv("counts.csv", index=False)
    return cli("fit", "counts.csv", "--model", "nb", "--size-factor", "none", "--out", "run", "--jobs", 1)


def words_in(figure):
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def test_a_poor_fit_is_counted_and_drawn(run):
    assert "3 ok; 1 poor fit (fit_p under 0.01)" in run.err
    assert "Poor fit: fit_p < 0.01 (1)" in words_in(burstfit.plot("run"))
    assert "describes the counts poorly" in words_in(burstfit.plot("run", gene="peaks"))
    assert "poor" not in words_in(burstfit.plot("run", gene="a"))


def test_a_caution_has_its_own_mark(run):
    result = burstfit.load("run")
    result.table.loc[0, ["identified", "caution"]] = ["", "technical"]
    assert "Within technical noise (1)" in words_in(burstfit.plot(result))
    assert "no more than spike-ins" in words_in(burstfit.plot(result, gene="a"))
