"""Settings: each option of a command is declared once, as a field of the command's settings class.

    @dataclass(frozen=True, kw_only=True)
    class FitSettings(Settings):
        draws: Annotated[int, Option("The effective number of draws.", "N", check=between(100, 200_000))] = 1000

From that line follow the flag `--draws` and its help (`cli.options`), the keyword `draws` and its docstring
(`settings.function`), the check, and the option's place in the run's fingerprint and in what workers receive.

`--help` imports this package, so it imports no numerical library.
"""

from burstfit.settings.base import FilePath, Option, Panel, Role, Settings, between, probability
from burstfit.settings.function import python_function

__all__ = ["FilePath", "Option", "Panel", "Role", "Settings", "between", "probability", "python_function"]
