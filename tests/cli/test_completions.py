import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = {"bash": "burstfit.bash", "zsh": "_burstfit", "fish": "burstfit.fish"}
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.parametrize("shell", SCRIPTS)
def test_the_scripts_match_the_program(shell):
    variables = ENVIRONMENT | {"_BURSTFIT_COMPLETE": f"source_{shell}"}
    printed = subprocess.run(["burstfit"], env=variables, capture_output=True, text=True).stdout
    assert printed.strip() == (ROOT / "completions" / SCRIPTS[shell]).read_text().strip()


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("si", ["simulate"]),
        ("rep", ["report"]),
        ("report run --o", ["--out"]),
        ("fit counts.csv --size", ["--size-factor"]),
        ("fit x --model n", ["nb", "nb-mixture"]),
    ],
)
def test_bash_completes(typed, offered):
    script = f"""source "$0"; COMP_WORDS=(burstfit {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p burstfit | grep -o '_burstfit[a-z_]*') burstfit; echo "${{COMPREPLY[@]}}" """
    command = ["bash", "-c", script, ROOT / "completions/burstfit.bash"]
    assert subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True).stdout.split() == offered
