"""What labs call their columns and rows.

A function `names_x` says whether a header is a usual name for a column of x. These look at the header alone. What the
values add is in `layout`.
"""

import re
from typing import NamedTuple

from burstfit.data.time_units import UNIT_SPELLINGS
from burstfit.io.names import key, words

TOTAL_COLUMNS = ("total_counts", "n_counts", "nCount_RNA", "allelic_umis")
"""Columns of each cell's total count, under the names that Scanpy and Seurat give them, among others."""
SIZE_COLUMNS = ("size_factor", *TOTAL_COLUMNS)
"""The columns that are taken as size factors unasked, the preferred one first."""
_SIZE_KEYS = frozenset(map(key, SIZE_COLUMNS))

# These match the whole of a header's `key`.
_GENE = re.compile(
    r"(ensembl|entrez|hgnc|mgi|external|ncbi)?(genes?|symbols?)(short)?(ids?|names?|symbols?)?"
    r"|(feature|transcript|target|probe|ensembl|entrez|locus|orf|tracking)(ids?|names?)?|variable"
)
_CELL = re.compile(r"(cell|barcode|cellbarcode|nucleus)(ids?|names?|no|nr|num|number|index|label)?|barcodes|obsnames")
_COUNT = re.compile(r"(raw|umi|mrna|rna|read|spot|molecule|transcript)?counts?|umis?|molecules|mrnas?|spots|value")
_WEIGHT = re.compile(r"(n|num|number|numberof|no|noof)?cells|cellcounts?|freq|frequency|weights?|occurrences")
_INDEX = re.compile(r"|unnamed\d+|index|idx|id|row(id|names?|number)?|no|nr|level0|indexlevel0|column1")
_SUMMARY = re.compile(r"(grand|sub|col|column)?(totals?|sums?)(counts?|umis?|reads)?|mean|average|median|summe|gesamt")
_PHASE = re.compile(r"(cellcycle|cc|cycle)?phase|cellcycle")
_TIME_COLUMN = re.compile(
    rf"time(point)?s?(in)?({'|'.join(UNIT_SPELLINGS.values())})?|t(sec|min|hr)|(second|minute|hour|day)s?|hp[fi]"
)
_CONTROL = re.compile(r"control|ctrl|untreated|vehicle|dmso|mock|wt|wildtype")
_CONTROL_PROBES = re.compile(r"(controlprobe|genomiccontrol|[a-z]+codeword)counts?")
STATISTICS = ("sd", "std", "stdev", "sem", "se", "var", "variance", "cv", "fano", "min", "max", "n", "count")
"""Labels of summary rows that, unlike `total`, could also be a gene's name."""

# These match whole `words` of a header, so that `Id1` and `Sdhb` stay genes.
_ABOUT_CELLS_OR_GENES = (
    "id|index|total|totals|sum|mean|average|median|sd|std|variance|length|len|width|size|score|type|class|notes?"
    "|remarks?|comments?|pct|percent|fraction"
)
_DESIGN = re.compile(
    r"\b(times?|timepoints?|hours?|minutes?|days?|date|slide|coverslip|dish|well|plate|lane|batch|run|rep|repeat"
    r"|replicates?|replicas?|conc|doses|drug"
    r"|experiment|sample|donor|patient|mouse|animal|embryo|condition|treatment|dose|concentration|genotype|strain|group"
    r"|clusters?|leiden|louvain|ident|label|phase|stage|age|sex|fov|field|image|frame|position|pos|roi|tile|allele)\b"
)
_SIZE = re.compile(r"\b(area|volume|vol)\b|^(cell )?size$")
_OF_POSITIONS = "global|local|center|centre|centroid|pos|position|location|coord|spot|px|pixel|um|nm"
_AXIS = re.compile(rf"(({_OF_POSITIONS}) )*(?P<axis>[xyz])( ({_OF_POSITIONS}))*")
_ONE_OF_A_KIND = re.compile(r"^\d| (\d+|[a-g])$")
"""The number or letter in `24 hours`, `day 3` or `group b`."""
_ABOUT_CELLS = re.compile(
    rf"\b({_ABOUT_CELLS_OR_GENES}"
    r"|area|volume|vol|diameter|perimeter|intensity|dapi|centroid|sites?|ts|depth|library|doublet|qc)\b"
    r"|^(n|num) (genes?|features?|counts?|umis?|reads|nuclei)\b|^[xyz] (um|px|location)$|^object (number|no)$"
    r"|^(cell|nucleus) (cycle|line|density)$|\bsnn res\b"
)
_ABOUT_GENES = re.compile(
    rf"^(gene |transcript |tx |exon |effective |eff |base )?({_ABOUT_CELLS_OR_GENES}"
    r"|chr|chrom|chromosome|seqnames?|start|end|stop"
    r"|strand|tss|gc|biotype|description|name|exons|n cells|n counts|half life|halflife)( [a-z ]+)?$"
)

# These take a header apart.
_HALF_LIFE = re.compile(rf"(mrna|rna)?(halfli(fe|ves)|t12|thalf|hl)(in)?(?P<unit>{'|'.join(UNIT_SPELLINGS.values())})?")
_COUNTS_OF = re.compile(
    r"(?i)(?:counts?|spots|mrnas?|umis?)[ _.:]+(?P<gene_last>.+)"
    r"|(?P<gene_first>.+?)[ _.]+\(?(?:counts?|spots|mrnas?|umis?)\)?"
)
_TIME = re.compile(r"(?i)(?:time|t)?[ _=]*(?P<number>\d+(?:[.,]\d+)?)[ _]*(?P<unit>[a-z]*)")

COUNTER_ROW = re.compile(r"__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous)")
"""The tallies that HTSeq and STAR write among the genes."""
DATE = re.compile(r"\d{1,2}-(Mar|Sep|Oct|Dec|Feb|Nov|Apr)|\d{4}-\d\d-\d\d")
"""What a spreadsheet makes of gene names such as `March1` and `Sept7`."""


class Time(NamedTuple):
    """A time as a label gives it."""

    number: float
    unit: str | None
    """A key of `HOURS_PER_UNIT`, or None if the label has no unit."""


def names_genes(header: str) -> bool:
    """Whether the header could be that of gene names: `gene`, `Ensembl ID`, `target`."""
    return bool(_GENE.fullmatch(key(header)))


def names_only_genes(header: str) -> bool:
    """Whether a header that `names_genes` can mean nothing else. `symbol` cannot, but `target` can."""
    return any(word in key(header) for word in ("gene", "symbol", "ensembl", "entrez"))


def names_cells(header: str) -> bool:
    """Whether the header is that of cell names: `cell`, `Cell ID`, `barcode`."""
    return bool(_CELL.fullmatch(key(header)))


def names_counts(header: str) -> bool:
    """Whether the header is that of counts, and names no gene: `count`, `UMIs`, `spots`."""
    return bool(_COUNT.fullmatch(key(header)))


def names_weights(header: str) -> bool:
    """Whether the header is that of a histogram's numbers of cells: `n_cells`, `frequency`."""
    return bool(_WEIGHT.fullmatch(key(header)))


def names_index(header: str) -> bool:
    """Whether the header is that of row names or numbers: `id`, `Unnamed: 0`, or no header at all."""
    return bool(_INDEX.fullmatch(key(header))) and header not in ("NO", "Nr")


def names_summary(label: str) -> bool:
    """Whether the label is that of a row or column that sums up the others: `Total`, `mean`."""
    return bool(_SUMMARY.fullmatch(key(label)))


def names_half_life(header: str) -> bool:
    """Whether the header is that of half-lives, with or without a unit: `Half-life (h)`, `t1/2`."""
    return bool(_HALF_LIFE.fullmatch(key(header)))


def names_phase(header: str) -> bool:
    """Whether the header is that of cell-cycle phases: `phase`, `cell_cycle`."""
    return bool(_PHASE.fullmatch(key(header)))


def names_times(header: str) -> bool:
    """Whether the header is that of each cell's time: `time`, `timepoint_min`."""
    return header == "t" or bool(_TIME_COLUMN.fullmatch(key(header)))


def names_size(header: str) -> bool:
    """Whether the header is that of a measured size of the cell or its nucleus: `AreaNormed`, `volume_um3`."""
    return bool(_SIZE.search(words(header)))


def is_time(header: str) -> bool:
    """Whether the header is itself a time: `10min`, `t=2`. A bare whole number could be anything, and is not."""
    return parse_time(header) is not None and not header.isdigit()


def names_control(header: str) -> bool:
    """Whether the header is that of an experiment's control: `untreated`, `DMSO`, `WT`."""
    return bool(_CONTROL.fullmatch(key(header)))


def names_control_probes(header: str) -> bool:
    """Whether the header is that of a tally that imagers write beside a panel's genes: `control_probe_counts`."""
    return bool(_CONTROL_PROBES.fullmatch(key(header)))


def names_design(header: str) -> bool:
    """Whether the header is that of a factor in the experiment's design.

    `Day` and `Group` sort cells into kinds, whereas `Day 3` and `Group B` hold the counts of one kind.
    """
    if header == "t":  # `T` is a gene.
        return True
    text = words(header)
    return bool(_DESIGN.search(text)) and not _ONE_OF_A_KIND.search(text)


def describes_cells(header: str) -> bool:
    """Whether the header is known to be that of a fact about cells, such as `area` or `batch`, and so of no gene."""
    return (
        key(header) in _SIZE_KEYS
        or names_cells(header)
        or names_index(header)
        or names_design(header)
        or names_control_probes(header)
        or bool(_ABOUT_CELLS.search(words(header)))
    )


def describes_genes(header: str) -> bool:
    """Whether the header is known to be that of a fact about genes, such as `length` or `chr`, and so of no cell."""
    if names_genes(header) or names_index(header) or names_summary(header):
        return True
    return bool(_ABOUT_GENES.search(words(header)))


def counted_gene(header: str) -> str:
    """The gene in a header such as `Counts Nr1d1` or `Nr1d1_count`; empty for a header of another form."""
    match = _COUNTS_OF.fullmatch(header)
    if match is None:
        return ""
    return match["gene_last"] or match["gene_first"]


def axis(header: str) -> str | None:
    """`x`, `y` or `z`, if the header is that of a position along it: `x`, `global_x`, `CenterY_local_px`."""
    match = _AXIS.fullmatch(words(header))
    return None if match is None else match["axis"]


def time_unit(text: str) -> str | None:
    """The unit that the text ends with, as a key of `HOURS_PER_UNIT`: `min` for `Half-life (minutes)`."""
    ending = words(text).rpartition(" ")[2]
    half_life = _HALF_LIFE.fullmatch(key(text))
    # The unit may be joined on, as in `halflifemin`. But the s of `half_lifes` is a plural, and not seconds.
    if half_life and half_life["unit"] and not ending.endswith("lifes"):
        ending = half_life["unit"]
    return next((unit for unit, spellings in UNIT_SPELLINGS.items() if re.fullmatch(spellings, ending)), None)


def parse_time(label: str) -> Time | None:
    """The time in a label such as `10min` or `t=2`; None for a label of another form, or with an unknown unit."""
    match = _TIME.fullmatch(label)
    if match is None:
        return None
    unit = time_unit(match["unit"])
    if match["unit"] and unit is None:
        return None
    return Time(number=float(match["number"].replace(",", ".")), unit=unit)
