"""Result tables: typed columns while a run is computed, and text once it is finished.

Workers return a `ResultTable`, and commands compute with its columns. `ResultTable.written` makes the text, once. That
`WrittenTable` is what is printed, saved and loaded, so a fresh result and a loaded one agree to the last digit.
"""

import csv
import hashlib
import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd

type Kind = Literal["text", "whole", "real", "exact"]
"""`real` is written to six digits, far beyond any Monte Carlo error; `exact` to full double precision."""
type Columns = dict[str, Kind]
"""A table's columns in their order."""
type Row = dict[str, Any]
"""Values by column. One that is absent, None or NaN is missing."""

ESTIMATE_ENDINGS = ("", "_lower", "_upper")
"""An estimate `X` has three columns: the posterior median, and the ends of its interval."""
_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})
_ROWS_AT_ONCE = 100_000
"""Each value is a Python object on its way to text, so a long table is written in pieces."""


def estimate_columns(*names: str) -> Columns:
    """`X`, `X_lower` and `X_upper` for each name."""
    return {name + ending: "real" for name in names for ending in ESTIMATE_ENDINGS}


def escaped(text: str) -> str:
    """A name as a table writes it, with any tab or line break spelled out."""
    return text.translate(_ESCAPES)


def _write_texts(values: NDArray[Any]) -> list[str]:
    texts = values.tolist()
    joined = "".join(texts)
    return texts if escaped(joined) == joined else [escaped(text) for text in texts]


def _write_reals(values: NDArray[Any]) -> list[str]:
    is_given = ~np.isnan(values)
    given = values[is_given]
    texts = np.full(len(values), "", object)
    texts[is_given] = ("%.6g " * len(given) % tuple(given.tolist())).split()  # which is quicker than one at a time
    for place in np.flatnonzero(np.abs(values) >= 1000).tolist():
        texts[place] = f"{values[place]:.3f}"
    return texts.tolist()


_WRITERS: dict[Kind, Callable[[NDArray[Any]], list[str]]] = {
    "text": _write_texts,
    "whole": lambda values: ["" if math.isnan(value) else str(int(value)) for value in values.tolist()],
    "real": _write_reals,
    "exact": lambda values: ["" if math.isnan(value) else repr(value) for value in values.tolist()],
}
"""From a column's values to their texts."""


@dataclass(frozen=True)
class ResultTable:
    """An array for each column: of `str` objects for text, where "" is missing; otherwise of floats, with NaN.

    Example:
        table = ResultTable.from_rows({"gene": "text", "mean": "real"}, [{"gene": "Myc", "mean": 2.5}])
        table["mean"].sum()
    """

    columns: Columns
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def from_arrays(cls, columns: Columns, values: Mapping[str, ArrayLike]) -> Self:
        """From each column's values."""
        arrays = {name: np.asarray(values[name], object if kind == "text" else float) for name, kind in columns.items()}
        return cls(columns, arrays)

    @classmethod
    def from_rows(cls, columns: Columns, rows: Sequence[Row]) -> Self:
        """From rows, of which only these columns are kept."""
        values: dict[str, list[Any]] = {}
        for name, kind in columns.items():
            given = [row.get(name) for row in rows]
            values[name] = [text or "" for text in given] if kind == "text" else given  # NumPy makes NaN of None
        return cls.from_arrays(columns, values)

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> Self:
        """From a DataFrame, whose floats are kept to full precision."""
        kinds: dict[str, Kind] = {"i": "whole", "u": "whole", "f": "exact"}
        columns = {str(name): kinds.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()}
        return cls.from_arrays(columns, {name: frame[name].to_numpy() for name in columns})

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """The rows of tables with the same columns, one after another."""
        columns = tables[0].columns
        return cls(columns, {name: np.concatenate([table[name] for table in tables]) for name in columns})

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values()), ()))

    def rows(self, kept: slice | NDArray[Any]) -> Self:
        """The rows that `kept` selects, as it would from a NumPy array."""
        return type(self)(self.columns, {name: values[kept] for name, values in self.arrays.items()})

    def written(self) -> "WrittenTable":
        """The table as text."""
        pieces = []
        for first in range(0, len(self), _ROWS_AT_ONCE):
            span = slice(first, first + _ROWS_AT_ONCE)
            fields = [_WRITERS[kind](self[name][span]) for name, kind in self.columns.items()]
            pieces.append("".join(["\t".join(line) + "\n" for line in zip(*fields, strict=True)]))
        return WrittenTable(self.columns, "".join(pieces))


@dataclass(frozen=True)
class WrittenTable:
    """A finished table, as the tab-separated text that is printed and saved."""

    columns: Columns
    body: str
    """A line for each row. Missing values are empty."""

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """The rows of tables with the same columns, one after another."""
        return cls(tables[0].columns, "".join(table.body for table in tables))

    @property
    def header(self) -> str:
        return "\t".join(self.columns) + "\n"

    @property
    def text(self) -> str:
        return self.header + self.body

    @property
    def checksum(self) -> str:
        """By which a saved table that was edited is recognised."""
        return hashlib.sha256(self.body.encode()).hexdigest()

    def __len__(self) -> int:
        return self.body.count("\n")

    def lines(self) -> list[str]:
        """The rows without their line ends. Only LF ends one, as names may hold other kinds of break."""
        return self.body.split("\n")[:-1]

    def with_lines(self, lines: Iterable[str]) -> Self:
        """A table of the same columns, with these of its `lines`."""
        return type(self)(self.columns, "".join(f"{line}\n" for line in lines))

    def fields(self) -> list[list[str]]:
        """Each row's values as they are written."""
        return [line.split("\t") for line in self.lines()]

    def labels(self, name: str) -> list[str]:
        """The values of one text column, for less than a whole `frame` costs."""
        return self.texts(name)[name]

    def texts(self, *names: str) -> dict[str, list[str]]:
        """Those of these columns that the table has, as they are written, from one pass over its rows."""
        places = {name: place for place, name in enumerate(self.columns) if name in names}
        last = max(places.values(), default=0)
        texts: dict[str, list[str]] = {name: [] for name in places}
        for line in self.lines():
            fields = line.split("\t", last + 1)
            for name, place in places.items():
                texts[name].append(fields[place])
        return texts

    def frame(self) -> "pd.DataFrame":
        """The table as a DataFrame. Missing text is `""`, so a gene named `NA` stays one."""
        import pandas as pd

        types = {"text": "str", "whole": "Int64", "real": "float64", "exact": "float64"}
        return pd.read_csv(
            io.StringIO(self.text),
            sep="\t",
            quoting=csv.QUOTE_NONE,
            dtype={name: types[kind] for name, kind in self.columns.items()},
            keep_default_na=False,
            na_values={name: [""] for name, kind in self.columns.items() if kind != "text"},
        )
