"""Finding the counts in the folder that a pipeline wrote, or that GEO's archive unpacks to."""

import re
from pathlib import Path

from burstfit.io.matrix_files import samples_in

_USUAL_PLACES = (
    "filtered_feature_bc_matrix.h5",  # Cell Ranger and Space Ranger
    "filtered_feature_bc_matrix",
    "filtered_gene_bc_matrices_h5.h5",
    "filtered_gene_bc_matrices",
    "sample_filtered_feature_bc_matrix.h5",
    "sample_filtered_feature_bc_matrix",
    "per_sample_outs",
    "outs",
    "count",
    "cell_feature_matrix.h5",  # Xenium
    "cell_feature_matrix",
    "Solo.out",  # STARsolo
    "Gene",
    "GeneFull",
    "Velocyto",
    "filtered",
    "counts_filtered",  # kallisto and bustools
    "af_quant",  # alevin-fry
    "alevin",
    "DGE_filtered",  # Parse
    "raw_feature_bc_matrix.h5",  # The same pipelines' unfiltered matrices, as a last resort
    "raw_feature_bc_matrix",
    "raw_gene_bc_matrices",
    "raw",
    "counts_unfiltered",
    "DGE_unfiltered",
)
_TENX_FILE = re.compile(r"(?P<sample>.*?)[-_.]*((filtered|raw)_)?(feature|gene)_bc_matri\w+\.h5")
_GEO_FILE = re.compile(r"(?P<sample>(?P<accession>GSM\d+).*?)(\.(h5|h5ad|loom|csv|tsv|txt|xlsx))(\.gz)?")


def counts_in(folder: Path) -> dict[str, Path]:
    """The files or inner folders that hold the counts, by sample. Empty if there are none.

    A sample of Matrix Market files is given by one of its matrices.
    """
    matrices = samples_in(folder)
    if matrices:
        return _without_unfiltered({name: next(iter(layers.values())) for name, layers in matrices.items()})
    for place in _USUAL_PLACES:
        if (folder / place).exists():
            return {place: folder / place}
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    return _without_unfiltered(_sample_files(entries) or _sample_folders(entries))


def _sample_files(entries: list[Path]) -> dict[str, Path]:
    """Cell Ranger's files with a sample's name before theirs, or else GEO's, if it has just one for each sample."""
    tenx = {path: match for path in entries if (match := _TENX_FILE.fullmatch(path.name))}
    if tenx:
        unfiltered_first = sorted(tenx, key=lambda path: "filtered_" in path.name)
        return dict(sorted({tenx[path]["sample"]: path for path in unfiltered_first}.items()))
    geo = {path: match for path in entries if (match := _GEO_FILE.fullmatch(path.name))}
    if len({match["accession"] for match in geo.values()}) < len(geo):
        return {}
    return {match["sample"]: path for path, match in geo.items()}


def _sample_folders(entries: list[Path]) -> dict[str, Path]:
    """The inner folders that are themselves a pipeline's output."""
    return {
        path.name: path
        for path in entries
        if path.is_dir() and (samples_in(path) or any((path / place).exists() for place in _USUAL_PLACES))
    }


def _without_unfiltered(samples: dict[str, Path]) -> dict[str, Path]:
    """The samples, less `a_raw` where there is `a_filtered`, since both hold the same cells."""
    twins = {
        name.replace("filtered", other) for name in samples if "filtered" in name for other in ("raw", "unfiltered")
    }
    return {name: path for name, path in samples.items() if name not in twins}
