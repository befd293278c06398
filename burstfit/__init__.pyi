from .commands.compare.run import compare as compare
from .commands.design.run import design as design
from .commands.diff.run import diff as diff
from .commands.fit.run import fit as fit
from .commands.hier.run import hier as hier
from .commands.merge.run import merge as merge
from .commands.pmf.nb_map import nb_map as nb_map
from .commands.pmf.run import pmf as pmf
from .commands.simulate.run import simulate as simulate
from .data.dataset import Dataset as Dataset
from .errors import BurstfitError as BurstfitError
from .errors import InputError as InputError
from .errors import UsageError as UsageError
from .inference.pymc.distribution import Telegraph as Telegraph
from .io.read import read_counts as read_counts
from .plots import plot as plot
from .runs.result import Result as Result
from .runs.result import load as load
from .webpage import report as report

__version__: str
