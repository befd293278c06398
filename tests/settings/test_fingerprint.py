"""Each setting of each command is changed in turn. The fingerprint must change exactly when the result may."""

import shutil
from dataclasses import fields
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.commands.compare.settings import CompareSettings
from burstfit.commands.design.settings import DesignSettings
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.fit.settings import FitSettings
from burstfit.commands.hier.settings import HierSettings
from burstfit.runs.run import Run

SAVED = Path(__file__).parents[1] / "saved_runs/version1"
GENES = [f"g{number}" for number in range(12)]
CELLS = [f"cell{number}" for number in range(40)]

COMMANDS = {
    "fit": (FitSettings, {"table": "long.csv", "count": "a"}),
    "compare": (CompareSettings, {"table": "long.csv", "count": "a"}),
    "hier": (HierSettings, {"table": "long.csv", "count": "a"}),
    "diff": (DiffSettings, {"table": "long.csv", "table_b": "other.csv", "count": "a"}),
    "design": (DesignSettings, {"kon": 1, "koff": 5, "burst_size": 4}),
}
NO_RATES = {"kon": None, "koff": None, "burst_size": None}
TIMED = {"time": 1.0, "time_unit": "h", "half_life": 2, "start": "off"}
STIMULATED = {"time": "volume", "time_unit": "lifetimes", "start": "basal"}
PLANNED_STIMULUS = {"start": "basal", "rate": ["fold=3", "delay=0.2"]}


def only(name, **options):
    """Options under which the command reads just this file, as both sides if it is diff."""
    return {"table": name, "table_b": name, "count": None} | options


# A setting's new value, and any other options that both runs need. `command.setting` overrides `setting`.
MAY_CHANGE_THE_RESULT = {
    "table": ("third.csv", {}),
    "table_b": ("third.csv", {}),
    "samples": ("other_samples.csv", {"table": None, "table_b": None, "samples": "samples.csv"}),
    "diff.samples": ("other_samples.csv", {"table": None, "table_b": None, "samples": "samples.csv", "by": "phase"}),
    "genome": ("mouse", only("genomes.h5ad", genome="human")),
    "gene": (GENES[:5], {}),
    "genes_file": ("genes.txt", {}),
    "count": ("b", {}),
    "genes_in": ("columns", only("square.csv", genes_in="rows")),
    "cell_info": ("other_areas.csv", {"cell_info": "areas.csv", "size_factor": "area"}),
    "where": ("phase=G1", {}),
    "by": ("phase", {}),
    "diff.by": ("batch", {"table_b": None, "by": "phase"}),
    "hier.by": ("lab", {}),
    "size_factor": ("volume", {}),
    "spike_ins": ("g11", {}),
    "absent": ("zero", only("gaps.csv", count="a", absent="missing")),
    "layer": ("second", only("layers.h5ad")),
    "nascent": ("b", {}),
    "nascent_size_factor": ("volume", {"nascent": "b"}),
    "sheet": ("second", only("book.xlsx", sheet="first")),
    "weight": ("cells_b", only("histogram.csv", weight="cells_a", count="count")),
    "histogram": (True, only("column.csv")),
    "min_total": (50, {}),
    "half_life": (3, {}),
    "site": ("lit", {}),
    "site_threshold": (0.5, {"site": "lit", "site_threshold": 2}),
    "compensation": (True, {"copies": "alleles"}),
    "time": (2.0, TIMED),
    "time_unit": ("min", TIMED),
    "start": ("on", TIMED),
    "stimulus": ("pulse", STIMULATED),
    "acts_on": ("koff", STIMULATED),
    "design.start": ("basal", {}, {"rate": ["fold=3", "delay=0.2"]}),
    "design.stimulus": ("pulse", PLANNED_STIMULUS, {"rate": ["fold=3", "delay=0.2", "duration=1"]}),
    "design.acts_on": ("koff", PLANNED_STIMULUS),
    "best_times": (3, PLANNED_STIMULUS),
    "model": ("nb", {}),
    "models": ("nb,poisson", {}),
    "sampler": ("tempering", {}),
    "hier.sampler": ("nuts", {}),
    "copies": (2, {}),
    "capture": (0.2, {}),
    "prior": ("koff=3,1", {}),
    "prior_from": (SAVED / "hier", {}),
    "flat_prior": (True, {"model": "nb", "models": "nb"}),
    "r_max": (5, {"model": "nb", "models": "nb", "flat_prior": True}),
    "extrinsic": (2, {}),
    "adjust": ("volume", {}),
    "outliers": (0.01, {}),
    "technical": ("none", {"spike_ins": "genes.txt"}),
    "plain": (True, {}),
    "sensitivity": (True, {}),
    "draws": (500, {}),
    "backend": ("jax", {"designs": "snapshot"}),
    "min_cells": (5, {}),
    "seed": (2, {}),
    "ci": (0.5, {}),
    "groups": ("S,G1", {"table_b": None, "by": "phase"}),
    "control": ("S", {"table_b": None, "by": "phase", "control": "G1"}),
    "within": ("phase", {}),
    "replicate": ("phase", {}),
    "fdr": (0.01, {}),
    "permute": (True, {}),
    "no_centring": (True, {}),
    "gene_info": ("other_info.csv", {"gene_info": "info.csv", "covariate": "length"}),
    "covariate": ("gc", {"gene_info": "info.csv", "covariate": "length"}),
    "baseline": ("kind=b", {"gene_info": "info.csv", "covariate": "kind"}),
    "kon": (2, {}),
    "koff": (2, {}),
    "burst_size": (2, {}),
    "ksyn": (30, {"burst_size": None, "ksyn": 20}),
    "design.model": ("nb", {"designs": "snapshot"}, {"koff": None}),
    "rate": ("mean=3", NO_RATES | {"model": "poisson", "rate": "mean=2"}),
    "from_run": (SAVED / "fit-sites", NO_RATES | {"from_run": SAVED / "fit-copies"}),
    "design.gene": ("Steady", NO_RATES | {"from_run": SAVED / "fit", "gene": "Bursty"}),
    "group": ("S", NO_RATES | {"from_run": "grouped", "group": "G1"}),
    "designs": ("site", {}),
    "cells": (50, {}),
    "target": ("koff=2", {}),
    "replicates": (10, {}),
    "size_cv": (0.3, {}),
    "times": ("1,2", {}),
    "design.time_unit": ("min", {"times": "1,2", "time_unit": "h", "half_life": 1}),
    "design.half_life": (2, {"times": "1,2", "time_unit": "h", "half_life": 1}),
}
REFUSED = {"compare.capture": 0.2, "diff.capture": 0.2}
CANNOT_CHANGE_THE_RESULT = {
    "out": "elsewhere",
    "save": True,
    "force": True,
    "jobs": 2,
    "scheduler": "tcp://127.0.0.1:8786",  # never contacted, since the run stops before it computes
    "shard": "1/2",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rng = np.random.default_rng(0)

    def counts(*shape):
        return rng.negative_binomial(2, 0.3, shape)

    def long_table():
        table = pd.DataFrame({"cell": CELLS * len(GENES), "gene": np.repeat(GENES, len(CELLS))})
        facts = {"phase": ["G1", "S"] * 20, "batch": ["x"] * 20 + ["y"] * 20, "lab": ["z"] * 40}
        facts |= {"volume": np.linspace(1, 2, 40), "lit": [0, 1] * 20, "alleles": [1, 2] * 20}
        by_cell = {name: np.tile(values, len(GENES)) for name, values in facts.items()}
        return table.assign(a=counts(len(table)), b=counts(len(table)), **by_cell)

    for name in ("long", "other", "third"):
        long_table().to_csv(folder / f"{name}.csv", index=False)
    long_table().iloc[3:].to_csv(folder / "gaps.csv", index=False)
    (folder / "samples.csv").write_text("file\nlong.csv\nother.csv\n")
    (folder / "other_samples.csv").write_text("file\nlong.csv\nthird.csv\n")
    genomes = pd.DataFrame({"genome": ["human"] * 12 + ["mouse"] * 12}, [f"g{number}" for number in range(24)])
    anndata.AnnData(counts(80, 24), var=genomes).write_h5ad(folder / "genomes.h5ad")
    (folder / "genes.txt").write_text("\n".join(GENES[:6]))
    pd.DataFrame(counts(12, 12), GENES, [f"h{n}" for n in range(12)]).to_csv(folder / "square.csv")
    for name in ("areas", "other_areas"):
        pd.DataFrame({"cell": CELLS, "area": rng.uniform(1, 2, 40)}).to_csv(folder / f"{name}.csv", index=False)
    for name in ("info", "other_info"):
        features = {"gene": GENES, "length": rng.normal(size=12), "gc": rng.normal(size=12), "kind": list("ab") * 6}
        pd.DataFrame(features).to_csv(folder / f"{name}.csv", index=False)
    matrix = anndata.AnnData(pd.DataFrame(counts(40, 12), CELLS, GENES), layers={"second": counts(40, 12)})
    matrix.write_h5ad(folder / "layers.h5ad")
    with pd.ExcelWriter(folder / "book.xlsx") as book:
        for sheet in ("first", "second"):
            pd.DataFrame(counts(40, 12), CELLS, GENES).to_excel(book, sheet_name=sheet, index_label="cell")
    pd.DataFrame({"g0": counts(40) + 1}).to_csv(folder / "column.csv", index=False)
    histogram = {"gene": np.repeat(GENES, 6), "count": list(range(6)) * 12}
    pd.DataFrame(histogram | {"cells_a": counts(72) + 2, "cells_b": counts(72) + 2}).to_csv(
        folder / "histogram.csv", index=False
    )
    burstfit.fit(folder / "long.csv", count="a", gene="g1", by="phase", draws=100, out=folder / "grouped")
    return folder


class Started(Exception):
    pass


@pytest.fixture
def fingerprint(files, monkeypatch):
    """That of a command with these options, which is stopped before it computes anything."""
    shutil.copytree(files, ".", dirs_exist_ok=True)

    def stop(run):
        raise Started(run.record["fingerprint"])

    monkeypatch.setattr(Run, "earlier_result", stop)

    def of(command, options):
        settings, usual = COMMANDS[command]
        own = {field.name for field in fields(settings)}
        with pytest.raises(Started) as started:
            getattr(burstfit, command)(**{name: value for name, value in (usual | options).items() if name in own})
        return started.value.args[0]

    return of


@pytest.mark.parametrize(
    ("command", "setting"),
    [(command, field.name) for command, (settings, _) in COMMANDS.items() for field in fields(settings)],
)
def test_a_setting_changes_the_fingerprint_exactly_when_it_may_change_the_result(fingerprint, command, setting):
    if f"{command}.{setting}" in REFUSED:
        with pytest.raises(burstfit.UsageError, match="depend on it"):
            fingerprint(command, {setting: REFUSED[f"{command}.{setting}"]})
        return
    if setting in CANNOT_CHANGE_THE_RESULT:
        assert fingerprint(command, {setting: CANNOT_CHANGE_THE_RESULT[setting]}) == fingerprint(command, {})
        return
    if (command, setting) == ("hier", "histogram"):  # A single column is one gene, and no population.
        with pytest.raises(burstfit.InputError, match="at least 3 genes"):
            fingerprint(command, only("column.csv", histogram=True))
        return
    value, both, *besides = MAY_CHANGE_THE_RESULT.get(f"{command}.{setting}") or MAY_CHANGE_THE_RESULT[setting]
    assert fingerprint(command, both | {setting: value} | dict(*besides)) != fingerprint(command, both)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("fit", {"table": "renamed.csv"}),
        ("fit", {"sampler": "importance"}),
        ("fit", {"copies": 1}),
        ("fit", {"prior": "kon=1,1.5"}),
        ("fit", {"size_factor": "none"}),
        ("fit", {"where": "lab=z"}),
        ("compare", {"models": ["poisson", "nb", "telegraph"]}),
        ("hier", {"sampler": "gibbs"}),
        ("design", {"burst_size": None, "ksyn": 20}),
    ],
    ids=str,
)
def test_another_way_to_say_the_same_keeps_the_fingerprint(fingerprint, command, options):
    shutil.copy("long.csv", "renamed.csv")
    assert fingerprint(command, options) == fingerprint(command, {})
