"""Every model goes through every command. A pair works, or is refused with its reason."""

import re
import shutil
from pathlib import Path

import pytest

import burstfit
from burstfit.models import MODELS, model_class

EXAMPLES = Path(__file__).parents[2] / "examples"
OWN_SCHEME = "off_low_high.toml"
ALL_MODELS = [*MODELS, OWN_SCHEME]
FIT = f"fit {EXAMPLES}/counts.csv --gene Bursty --draws 100 --model MODEL"
BY_COPIES = f"fit {EXAMPLES}/cell_cycle.csv --copies copies --draws 100 --model MODEL"
SIZE = "--cells 30 --replicates 2 --draws 100"
TIMES = "--time minutes --time-unit min --half-life 1 --start off"

COMMANDS = {
    "fit": [f"{FIT} --copies 2 --half-life 2"],
    "fit with sites": [f"fit {EXAMPLES}/sites.csv --site site --copies 2 --draws 100 --model MODEL"],
    "fit with each cell's copies": [BY_COPIES],
    "fit with compensation": [f"{BY_COPIES} --compensation --format table"],
    "compare with sites": [f"compare {EXAMPLES}/sites.csv --site site --copies 2 --draws 100 --models MODEL"],
    "fit with times": [f"fit {EXAMPLES}/time_course.csv {TIMES} --draws 100 --model MODEL"],
    "fit with sensitivity": [f"{FIT} --sensitivity"],
    "fit with a flat prior": [f"{FIT} --flat-prior"],
    "fit by tempering": [f"{FIT} --sampler tempering"],
    "fit by NUTS": [f"{FIT} --sampler nuts"],
    "fit in words": [f"{FIT} --format table"],
    "compare": [f"compare {EXAMPLES}/counts.csv --gene Bursty --draws 100 --models MODEL,poisson:unsized --out run"],
    "hier": [f"hier {EXAMPLES}/population.csv --draws 100 --model MODEL"],
    "diff": [f"diff {EXAMPLES}/control.csv {EXAMPLES}/treated.csv --model MODEL"],
    "pmf": ["pmf --model MODEL RATES --vs-nb --plot pmf.png"],
    "simulate": ["simulate --model MODEL RATES --cells 50 --truth truth.tsv"],
    "design": [f"design --model MODEL RATES {SIZE}"],
    "design from a fit": [f"{FIT} --out run", f"design --from run {SIZE} --out planned", "plot planned"],
    "plot of one gene": [f"{FIT} --out run", "plot run"],
    "plot of many genes": [f"fit {EXAMPLES}/counts.csv --draws 100 --model MODEL --out run", "plot run"],
    "report": [f"fit {EXAMPLES}/counts.csv --draws 100 --half-life 2 --model MODEL --out run", "report run"],
    "merge": [f"{FIT} --shard 1/1 --out run", "merge run"],
}
COMMANDS["compare"].append("plot run")
COMMANDS["report of compare"] = [f"compare {EXAMPLES}/counts.csv --draws 100 --models MODEL --out run", "report run"]


def all_but(*names):
    return set(ALL_MODELS) - set(names)


NO_PROMOTER = {"nb", "poisson", "nb-mixture"}
SCHEMES = {"refractory", "three-state", "lingering", OWN_SCHEME}
REFUSALS = {
    "fit with sites": (NO_PROMOTER, "needs a promoter that switches"),
    "fit with times": (NO_PROMOTER, "needs a promoter that switches"),
    "compare with sites": (NO_PROMOTER, "needs a promoter that switches"),
    "fit with compensation": ({"poisson", "nb-mixture", OWN_SCHEME}, "the one rate kon"),
    "fit with sensitivity": (NO_PROMOTER | {OWN_SCHEME}, "how long bursts last"),
    "fit with a flat prior": (all_but("nb", "nb-mixture"), "has no flat prior"),
    "fit by NUTS": (all_but("telegraph", "nb", "poisson"), "use importance or tempering"),
    "hier": (all_but("telegraph", "nb"), "hier has no population of the rates of"),
    "diff": (set(ALL_MODELS), "No such option"),
    "design": ({"nb-mixture"}, "nb-mixture"),
    "design from a fit": ({"nb-mixture"}, "nb-mixture"),
}


def typical_rates(name):
    """The flags that give each parameter the median of its prior."""
    flags = {"burst_frequency": "--kon ", "burst_size": "--burst-size ", "koff": "--koff "}
    parameters = model_class(name).parameters
    return " ".join(flags.get(own.name, f"--rate {own.name}=") + str((own.prior or [0.5])[0]) for own in parameters)


@pytest.mark.parametrize("model", ALL_MODELS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_model_works_in_a_command_or_is_refused_with_the_reason(cli, command, model):
    if command == "fit by tempering" and model in SCHEMES:
        pytest.skip("Too slow for a test; benchmarks/any_promoter_calibration.py holds it against the default sampler.")
    refused_models, reason = REFUSALS.get(command, ((), ""))
    shutil.copy(EXAMPLES / OWN_SCHEME, OWN_SCHEME)
    for line in COMMANDS[command]:
        ran = cli(*line.replace("MODEL", model).replace("RATES", typical_rates(model)).split())
        if ran.status:
            break
    if model in refused_models:
        assert ran.status in (1, 2) and re.search(reason, ran.err) and not ran.out
        return
    assert ran.status == 0, ran.err
    assert len(ran.out.splitlines()) > 1 or list(Path().glob("*/figure.png")) or Path("run/report.html").exists()
    for saved in Path().glob("**/run.json"):
        table = burstfit.load(saved.parent).table
        if "status" in table:
            assert model in set(table.model) and (table.status == "ok").any()
