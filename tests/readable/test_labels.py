import subprocess
import sys

import pytest

from burstfit.commands import statuses
from burstfit.models.quantities import BURST_FREQUENCY, KOFF, Quantity
from burstfit.readable import labels


@pytest.mark.parametrize(
    ("value", "plain", "typeset"),
    [
        (0.52349, "0.523", "0.523"),
        (-12.0, "-12", "−12"),
        (-0.0, "0", "0"),
        (999.6, "1,000", "1,000"),
        (2e7, "20,000,000", "2e+07"),
    ],
)
def test_numbers(value, plain, typeset):
    assert (labels.number(value), labels.typeset(value)) == (plain, typeset)


def test_a_share_or_a_probability_is_never_rounded_to_certainty():
    assert labels.percent(0.999) == "99.9%"
    assert [labels.probability(value) for value in (0.0, 0.354, 0.996)] == ["< 0.01", "0.35", "> 0.99"]
    assert labels.p_value("q", 1e-9) == "q < 0.001"


def test_a_quantity_reads_as_its_own_data_say():
    assert labels.with_unit(BURST_FREQUENCY) == "Burst frequency (per mRNA lifetime)"
    assert labels.with_unit(KOFF, "\n") == "koff\n(per mRNA lifetime)"
    assert labels.with_unit(Quantity(name="fold", label="fold in mRNA", unit="")) == "Fold in mRNA"
    assert labels.with_meaning(KOFF) == "koff (how soon a burst ends)"


def test_every_status_but_ok_has_a_reason_that_names_no_flag_to_a_python_caller():
    others = [value for name, value in vars(statuses).items() if name.isupper() and value == name.lower() != "ok"]
    assert statuses.NO_COVARIATE in others
    for status in others:
        assert labels.reason(status)
        assert labels.reason_in_full(status).endswith(".") and "--" not in labels.reason_in_full(status)


def test_words_and_saved_draws_need_no_matplotlib():
    modules = ", ".join(f"burstfit.readable.{name}" for name in ("fit", "compare", "diff", "hier", "selection"))
    code = f"import sys, {modules}; print('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
