"""Choosing among the matrices that one file holds for its cells: raw and normalised, or spliced and unspliced."""

from collections.abc import Callable, Mapping

from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.matrices import Matrix, NotCountsError, matrix_table
from burstfit.messages import option
from burstfit.quoting import listing, quote, quoted_option, suggestion

type Layers = Mapping[str, Callable[[], Matrix]]
"""By name, a function that loads each layer. So only those that are needed are loaded."""

MAIN_LAYER = "X"
"""The name of a file's own matrix, as in AnnData."""
_ADVISED_FIRST = ("counts", "raw_counts", "raw", "spliced", "mature")
_NOT_MATURE = ("ambiguous", "unspliced", "nascent", "nucleus", "spanning", "intron")
"""Words in the names of layers that may hold counts, but not those of a gene's mRNA."""


def read_layer(source: str, kind: str, layers: Layers, wanted: str | None) -> CountTable:
    """The layer that the user `wanted`, by default the main one. If that will not do, the error names those that will.

    `kind` is what messages call the format, such as `AnnData`.
    """
    if wanted is None and MAIN_LAYER not in layers:
        raise InputError(f"{source} has no main matrix, only layers: {listing(layers)}. {_advice(source, layers)}")
    chosen = MAIN_LAYER if wanted is None else wanted
    if chosen not in layers:
        hint = suggestion(chosen, layers, "layers")
        raise InputError(f"{source} has no layer {quote(chosen)} for {option('layer')}. {hint}")
    part = chosen if chosen == MAIN_LAYER else f"layer {quote(chosen)}"
    try:
        return matrix_table(source, f"{kind} ({part})", layers[chosen](), part)
    except NotCountsError as error:
        problem = str(error)  # The error is let go, since it holds on to the matrix.
    others = {name: load for name, load in layers.items() if name != chosen}
    raise InputError(f"{problem} {_advice(source, others)}")


def _advice(source: str, layers: Layers) -> str:
    """A sentence on which of the layers hold counts of mRNA."""
    mature = [name for name in layers if not any(word in name.lower() for word in _NOT_MATURE)]
    mature.sort(key=lambda name: _ADVISED_FIRST.index(name) if name in _ADVISED_FIRST else len(_ADVISED_FIRST))
    usable = [name for name in mature if _holds_counts(source, layers[name])]
    if not usable:
        return "No other layer holds counts of mature mRNA."
    return f"Counts are in {listing(usable)}: give {quoted_option('layer', quote(usable[0]))}."


def _holds_counts(source: str, load: Callable[[], Matrix]) -> bool:
    """Whether the layer would be accepted."""
    try:
        matrix_table(source, "", load())
    except InputError:
        return False
    return True
