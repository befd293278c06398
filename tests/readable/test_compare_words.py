import numpy as np
import pytest
from scipy.special import softmax

from burstfit.models import make_model
from burstfit.readable.compare import explain
from burstfit.runs.result import Result
from burstfit.runs.table import ResultTable

COLUMNS = dict.fromkeys(["gene", "group", "model", "status"], "text") | {"high_k": "whole"}
COLUMNS |= dict.fromkeys(["log_evidence", "probability", "elpd_loo", "elpd_diff", "dse"], "real")


def told(*genes, high_k=0):
    """Each gene maps its models to their log evidence and elpd."""
    rows = []
    for number, models in enumerate(genes):
        evidences, elpds = np.array(list(models.values()), float).T
        for model, evidence, probability, elpd in zip(models, evidences, softmax(evidences), elpds, strict=True):
            row = {"gene": f"g{number}", "model": model, "status": "ok", "high_k": high_k, "dse": 1.0}
            scores = {"log_evidence": evidence, "probability": probability, "elpd_loo": elpd}
            rows.append(row | scores | {"elpd_diff": elpd - elpds.max()})
    described = [{"label": name} | make_model(name).describe() for name in genes[0]]
    record = {"command": "compare", "settings": {"models": described}}
    return " ".join(
        explain(Result(record, {"summary.tsv": ResultTable.from_rows(COLUMNS, rows).written()}, None, None))
    )


@pytest.mark.parametrize(
    "models, said, unsaid",
    [
        ({"poisson": (-900, -900), "nb": (0, 0)}, "decisively favours nb, by over a million to 1", "disagrees"),
        ({"nb": (0, 0), "telegraph": (2, 1)}, "moderately favours telegraph, by 7.39 to 1 against nb", "disagrees"),
        ({"nb": (0, 0), "telegraph": (2, 1)}, "agrees that telegraph predicts best, though not clearly", "snapshot"),
        ({"nb": (4, 0), "telegraph": (0, 9)}, "disagrees: telegraph predicts best, clearly (9.0 ± 1.0", "Pareto"),
        ({"nb-mixture": (0, 0), "telegraph": (0.5, 0)}, "cannot separate telegraph from nb-mixture", "favours"),
        ({"nb-mixture": (0, 0), "telegraph": (0.5, 0)}, "cannot tell slow switching from two kinds", "favours"),
        ({"nb-mixture": (9, 9), "telegraph": (0, 0)}, "favours nb-mixture", "slow switching"),
        ({"nb": (0, 0)}, "Only one model", "favours"),
    ],
)
def test_the_verdict_says_who_wins_how_clearly_and_whether_the_criteria_agree(models, said, unsaid):
    assert said in told(models)
    assert unsaid not in told(models)


def test_high_k_is_mentioned():
    assert "Pareto k is high for 2 cells under nb" in told({"nb": (0, 0)}, high_k=2)


def test_many_genes_get_a_tally():
    genes = [{"poisson": (0, 0), "nb": (5, 5)}] * 5 + [{"poisson": (0, 0), "nb": (0.1, 0)}]
    text = told(*genes, {"poisson": (3, 0), "nb": (0, 8)})
    assert "Of 7 comparisons, the evidence favours nb for 5, poisson for 1" in text
    assert "leaves 1 open" in text and "disagrees with it in 1." in text


def test_the_tally_counts_the_models_that_are_ruled_out():
    assert "rules out poisson in 7" in told(*[{"poisson": (-50, -50), "nb": (0, 0), "telegraph": (0, 0)}] * 7)
