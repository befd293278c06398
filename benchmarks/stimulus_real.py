"""Three published induction courses, fitted from their unedited files: the estimates, the misfit and the CPU time.

python benchmarks/stimulus_real.py DATA_FOLDER
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import burstfit
from burstfit.inference.diagnostics.predictive import ROUGH_DRAWS, check_fit
from burstfit.readable.saved import SavedArrays, model_of

data = Path(sys.argv[1])
sheets = {"file": str(data / "npas4_induction.xlsx"), "sheet": ["T00", "T05", "T15", "T25"], "minutes": [0, 5, 15, 25]}
NPAS4 = {"samples": pd.DataFrame(sheets), "time": "minutes", "time_unit": "min", "half_life": "12.5min", "copies": 2}
STL1 = {"table": data / "stl1_pulse.csv", "time": "TIMES", "time_unit": "s", "where": "SALT=0.2"}
DUSP1 = {"table": data / "dusp1_induction.csv", "count": "RNA_total", "time": "time", "time_unit": "min", "copies": 2}
COURSES = {
    "Npas4": NPAS4,
    "Npas4, leaky, with sites": NPAS4 | {"model": "leaky", "site": ["TS1", "TS2"], "site_threshold": 0},
    "STL1": STL1 | {"stimulus": "pulse"},
    "DUSP1": DUSP1 | {"stimulus": "pulse"},
}

for name, options in COURSES.items():
    began = time.process_time()
    result = burstfit.fit(**options, start="basal", jobs=1, save=False)
    seconds = time.process_time() - began
    row = result.table.iloc[0]
    print(f"{name}: {row['status']} in {seconds:.0f} s", flush=True)
    if row["status"] != "ok":
        continue
    model = model_of(result)
    saved = SavedArrays(result)
    x = model.x_from({own: saved.draws(own, row["gene"])[:ROUGH_DRAWS] for own in model.parameter_names})
    cells = saved.cells(row["gene"], "")
    gaps = [check_fit(model, cells.subset(cells.times == own), x).fit_gap for own in np.unique(cells.times)]
    print(f"  fit_gap {row['fit_gap']:.3f}; median over times {np.median(gaps):.3f}, of {np.round(gaps, 2)}")
    for own in (own for own in row.index if f"{own}_lower" in row.index and pd.notna(row[own])):
        print(f"  {own} {row[own]:.3g} ({row[own + '_lower']:.3g} to {row[own + '_upper']:.3g})", flush=True)

compared = burstfit.compare(**STL1, start="basal", acts_on="kon", jobs=1, save=False)
print(compared.table[["model", "status", "log_evidence", "probability"]])
