"""Which files of a folder belong together: a Matrix Market file holds no names, and two lists beside it do.

Every pipeline calls the three something else, and GEO adds each sample's name:

| Pipeline          | Matrix                     | Genes                     | Cells                        |
|-------------------|----------------------------|---------------------------|------------------------------|
| Cell Ranger, GEO  | `GSM1_matrix.mtx.gz`       | `GSM1_features.tsv.gz`    | `GSM1_barcodes.tsv.gz`       |
| STARsolo Velocyto | `spliced.mtx`              | `features.tsv`            | `barcodes.tsv`               |
| kallisto bustools | `cells_x_genes.mature.mtx` | `cells_x_genes.genes.txt` | `cells_x_genes.barcodes.txt` |
| alevin-fry        | `quants_mat.mtx`           | `quants_mat_cols.txt`     | `quants_mat_rows.txt`        |
| Parse             | `count_matrix.mtx`         | `all_genes.csv`           | `cell_metadata.csv`          |

So a file's name is taken apart into words. Some say what the file is, and the others, its `tags`, say which sample and
layer it is of. A list belongs to a matrix that has all its tags.
"""

import os
import re
from collections import defaultdict
from pathlib import Path
from string import ascii_letters, digits
from typing import NamedTuple

from burstfit.errors import InputError
from burstfit.io.files import plain_name
from burstfit.io.layers import MAIN_LAYER
from burstfit.quoting import listing

_LIST_ENDINGS = (".tsv", ".txt", ".csv", "_rows", "_cols")
_WORDS_FOR_LISTS = {
    "genes": ("features", "feature", "genes", "gene", "genenames", "var"),
    "cells": ("barcodes", "barcode", "cells", "cell", "cellnames", "obs"),
    "rows": ("rows", "rownames"),
    "columns": ("cols", "colnames"),
}
"""By what a list names: the words that say so, the surest first."""
_KIND_WORDS = {word for words in _WORDS_FOR_LISTS.values() for word in words}
_KIND_WORDS |= {"matrix", "mtx", "mat", "quants", "count", "counts", "dge", "sparse", "all", "names", "ids", "metadata"}
_LAYER_WORDS = ("spliced", "unspliced", "ambiguous", "mature", "nascent", "total", "cell", "nucleus")
_WORD_BREAK = re.compile(r"cells_x_genes|[\W_]+|(?=matrix|barcodes|features|genes)", re.IGNORECASE)
_LISTS_AT_FAULT = {"genes": "features.tsv or genes.txt", "cells": "barcodes.tsv"}


class MatrixFiles(NamedTuple):
    """A matrix and its two lists of names."""

    matrix: Path
    genes: Path
    cells: Path
    symbols: Path | None
    """A second list of the genes, where the first has only IDs."""
    cells_in_rows: bool | None
    """How the pipeline that names its files so writes them; None if unknown. Only a square matrix needs it."""
    is_by_position: bool = False
    """Whether the lists are named for rows and columns, so that `genes` and `cells` may be the other way round."""


def samples_in(folder: Path) -> dict[str, dict[str, Path]]:
    """The folder's Matrix Market files, by sample and then by layer."""
    files = _files(folder)
    by_sample = defaultdict(list)
    for matrix in filter(_is_matrix, files):
        cells = _own_list(matrix, _lists(files, "cells"))
        sample = tuple(tag for tag in _tags(cells or matrix) if tag.lower() not in _LAYER_WORDS)
        by_sample[sample].append(matrix)
    return {_sample_name(tags, matrices[0], files): _by_layer(matrices, tags) for tags, matrices in by_sample.items()}


def layers_beside(matrix: Path) -> dict[str, Path]:
    """The matrices of the same sample as this one, itself included, by layer."""
    for layers in samples_in(matrix.parent).values():
        own = [name for name, path in layers.items() if plain_name(path) == plain_name(matrix)]
        if own:
            return layers | {own[0]: matrix}
    return {MAIN_LAYER: matrix}


def files_of(matrix: Path) -> MatrixFiles:
    """The matrix with the lists that name its genes and its cells."""
    files = _files(matrix.parent)
    rows = _own_list(matrix, _lists(files, "rows"))
    columns = _own_list(matrix, _lists(files, "columns"))
    if rows is not None and columns is not None:
        is_alevin = "quants_mat" in matrix.name
        genes, cells = (columns, rows) if is_alevin else (rows, columns)
        return MatrixFiles(matrix, genes, cells, None, cells_in_rows=is_alevin, is_by_position=True)

    genes = _required_list(matrix, files, "genes")
    cells = _required_list(matrix, files, "cells")
    symbols = [path for path in _lists(files, "genes") if "names" in _words(path) and _tags(path) == _tags(genes)]
    second_list = next((path for path in symbols if path != genes), None)
    return MatrixFiles(matrix, genes, cells, second_list, _cells_in_rows(matrix, genes, cells))


def _cells_in_rows(matrix: Path, genes: Path, cells: Path) -> bool | None:
    """Whether the files are named as by a pipeline that has cells in rows, or as by one that has genes there."""
    is_kallisto = "cells_x_genes" in matrix.name or plain_name(cells).endswith(".barcodes.txt")
    is_parse = "all_genes" in genes.name
    if is_kallisto or is_parse:
        return True
    is_tenx = "barcodes" in cells.name and plain_name(cells).endswith(".tsv")
    return False if is_tenx else None


def _files(folder: Path) -> list[Path]:
    """The folder's files, but for hidden ones. One that is there both packed and unpacked counts once."""
    visible = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    return list({plain_name(path): path for path in visible}.values())


def _is_matrix(path: Path) -> bool:
    """Whether the file is named as Matrix Market."""
    return plain_name(path).lower().endswith(".mtx")


def _words(path: Path) -> list[str]:
    """The words of a file's name, without its extension."""
    stem = re.sub(r"\.(tsv|txt|csv|mtx)$", "", plain_name(path), flags=re.IGNORECASE)
    stem = re.sub(r"(row|col)[._]names", r"\1names", stem)  # `Col` alone is a strain of Arabidopsis.
    return [word for word in _WORD_BREAK.split(stem) if word]


def _tags(path: Path) -> list[str]:
    """The words of a file's name that do not say what kind of file it is."""
    tags = [word for word in _words(path) if word.lower() not in _KIND_WORDS]
    return [*tags, "cell"] if plain_name(path).endswith(".cell.mtx") else tags  # which is a layer of kallisto's


def _lists(files: list[Path], kind: str) -> list[Path]:
    """The files that are named as lists of this kind, which is a key of `_WORDS_FOR_LISTS`. The surest come first."""
    kinds = {word: own_kind for own_kind, words in _WORDS_FOR_LISTS.items() for word in words}
    ranks = {}
    for path in files:
        telling = [word for word in map(str.lower, _words(path)) if word in kinds]
        # A sample may be called `T_cells`, before or after the word that tells.
        telling = [word for word in telling if word not in ("cell", "cells")] or telling
        if telling and kinds[telling[-1]] == kind and plain_name(path).lower().endswith(_LIST_ENDINGS):
            ranks[path] = (_WORDS_FOR_LISTS[kind].index(telling[-1]), len(_words(path)))
    return sorted(ranks, key=ranks.__getitem__)


def _own_list(matrix: Path, lists: list[Path]) -> Path | None:
    """The list with the most tags, of those whose tags the matrix has in the same order."""

    def belongs(path: Path) -> bool:
        """Whether the list's tags are among the matrix's."""
        remaining = iter(_tags(matrix))
        return all(tag in remaining for tag in _tags(path))

    return max(filter(belongs, lists), key=lambda path: len(_tags(path)), default=None)


def _required_list(matrix: Path, files: list[Path], kind: str) -> Path:
    """The matrix's own list of `genes` or `cells`, or else the only one of no matrix, as GEO has for a whole series."""
    lists = _lists(files, kind)
    own = _own_list(matrix, lists)
    if own is not None:
        return own
    taken = {_own_list(other, lists) for other in filter(_is_matrix, files)}
    free = [path for path in lists if path not in taken]
    if len(free) == 1:
        return free[0]
    found = f"it could be any of {listing(path.name for path in free)}" if free else "none is beside it"
    raise InputError(
        f"{matrix} needs a list of its {kind}, and {found}. Put its {_LISTS_AT_FAULT[kind]} in the same folder, with "
        "any sample's name as the matrix has it."
    )


def _sample_name(tags: tuple[str, ...], matrix: Path, files: list[Path]) -> str:
    """The words that the matrix and its list of cells start with, if all tags are among them; else just the tags."""
    cells = _own_list(matrix, _lists(files, "cells"))
    start = _shared_words([matrix.name, cells.name]) if cells else ""
    if start and tags == tuple(tag for tag in _WORD_BREAK.split(start) if tag in tags):
        return start.rstrip("_-. ")
    return "_".join(tags) or plain_name(matrix)


def _shared_words(names: list[str]) -> str:
    """What all the names start with, without any part of a word at its end."""
    return os.path.commonprefix(names).rstrip(ascii_letters + digits)  # noqa: RUF071 (these are names, not paths)


def _by_layer(matrices: list[Path], sample_tags: tuple[str, ...]) -> dict[str, Path]:
    """One sample's matrices, each named by its other tags, or else by what sets its file's name apart."""
    names = ["-".join(tag for tag in _tags(path) if tag not in sample_tags) or MAIN_LAYER for path in matrices]
    if len(set(names)) < len(names):
        stems = [plain_name(path)[: -len(".mtx")] for path in matrices]
        names = [stem.removeprefix(_shared_words(stems)) or stem for stem in stems]
    return dict(zip(names, matrices, strict=True))
