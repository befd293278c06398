"""What labs call their columns and rows."""

import re

from burstfit.io.names import key, words

TOTAL_COLUMNS = ("total_counts", "n_counts", "nCount_RNA", "allelic_umis")
SIZE_COLUMNS = ("size_factor", *TOTAL_COLUMNS)
_UNITS = {"s": "s|secs?|seconds?", "min": "m|mins?|minutes?", "h": "h|hrs?|hours?", "d": "d|days?"}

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
_TIME_COLUMN = re.compile(r"time(point)?(min|h)?")
_CONTROL = re.compile(r"control|ctrl|untreated|vehicle|dmso|mock|wt|wildtype")
_CONTROL_PROBES = re.compile(r"(controlprobe|genomiccontrol|[a-z]+codeword)counts?")
STATISTICS = ("sd", "std", "stdev", "sem", "se", "var", "variance", "cv", "fano", "min", "max", "n", "count")

# These match whole `words` of a header, so that `Id1` and `Sdhb` stay genes.
_EITHER = (
    "id|index|total|totals|sum|mean|average|median|sd|std|variance|length|len|width|size|score|type|class|notes?"
    "|remarks?|comments?|pct|percent|fraction"
)
_DESIGN = re.compile(
    r"\b(time|timepoint|hours?|minutes?|days?|date|slide|coverslip|dish|well|plate|lane|batch|run|replicate|rep|repeat"
    r"|experiment|sample|donor|patient|mouse|animal|embryo|condition|treatment|dose|concentration|genotype|strain|group"
    r"|clusters?|leiden|louvain|ident|label|phase|stage|age|sex|fov|field|image|frame|position|pos|roi|tile|allele)\b"
)
_ONE_OF_A_KIND = re.compile(r"^\d| (\d+|[a-g])$")
_ABOUT_CELLS = re.compile(
    rf"\b({_EITHER}|area|volume|vol|diameter|perimeter|intensity|dapi|centroid|sites?|ts|depth|library|doublet|qc)\b"
    r"|^(n|num) (genes?|features?|counts?|umis?|reads|nuclei)\b|^[xyz] (um|px|location)$|^object (number|no)$"
    r"|^(cell|nucleus) (cycle|line|density)$|\bsnn res\b"
)
_ABOUT_GENES = re.compile(
    rf"^(gene |transcript |tx |exon |effective |eff |base )?({_EITHER}|chr|chrom|chromosome|seqnames?|start|end|stop"
    r"|strand|tss|gc|biotype|description|name|exons|n cells|n counts|half life|halflife)( [a-z ]+)?$"
)
_HALF_LIFE = re.compile(rf"(mrna|rna)?(halfli(fe|ves)|t12|thalf|hl)(in)?({'|'.join(_UNITS.values())})?")
_COUNTS_OF = re.compile(
    r"(?i)(?:counts?|spots|mrnas?|umis?)[ _.:]+(.+)|(.+?)[ _.]+\(?(?:counts?|spots|mrnas?|umis?)\)?"
)
_TIME = re.compile(r"(?i)(?:time|t)?[ _=]*(\d+(?:[.,]\d+)?)[ _]*([a-z]*)")

COUNTER_ROW = re.compile(r"__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous)")
"""The tallies that HTSeq and STAR write among the genes."""
DATE = re.compile(r"\d{1,2}-(Mar|Sep|Oct|Dec|Feb|Nov|Apr)|\d{4}-\d\d-\d\d")


def names_genes(header: str) -> bool:
    return bool(_GENE.fullmatch(key(header)))


def says_gene(header: str) -> bool:
    """Of the headers that can name genes, whether this one can mean nothing else, as `target` can."""
    return any(word in key(header) for word in ("gene", "symbol", "ensembl", "entrez"))


def names_cells(header: str) -> bool:
    return bool(_CELL.fullmatch(key(header)))


def names_counts(header: str) -> bool:
    return bool(_COUNT.fullmatch(key(header)))


def names_weights(header: str) -> bool:
    return bool(_WEIGHT.fullmatch(key(header)))


def names_index(header: str) -> bool:
    return bool(_INDEX.fullmatch(key(header))) and header not in ("NO", "Nr")


def names_summary(label: str) -> bool:
    return bool(_SUMMARY.fullmatch(key(label)))


def names_half_life(header: str) -> bool:
    return bool(_HALF_LIFE.fullmatch(key(header)))


def names_phase(header: str) -> bool:
    return bool(_PHASE.fullmatch(key(header)))


def names_time_column(header: str) -> bool:
    return bool(_TIME_COLUMN.fullmatch(key(header)))


def names_time(header: str) -> bool:
    """Whether the header is itself a time. A bare number could be anything."""
    return parse_time(header) is not None and not header.isdigit()


def names_control(header: str) -> bool:
    return bool(_CONTROL.fullmatch(key(header)))


def names_control_probes(header: str) -> bool:
    """The tallies that imaging instruments write beside a panel's genes."""
    return bool(_CONTROL_PROBES.fullmatch(key(header)))


def names_design(header: str) -> bool:
    """`Day` and `Group` sort cells into kinds, whereas `Day 3` and `Group B` hold the counts of one kind."""
    text = words(header)
    return header == "t" or bool(_DESIGN.search(text) and not _ONE_OF_A_KIND.search(text))


def describes_cells(header: str) -> bool:
    """Whether a column beside the genes, in a table with a row per cell, is known not to be one."""
    known = key(header) in map(key, SIZE_COLUMNS) or names_cells(header) or names_index(header) or names_design(header)
    return known or names_control_probes(header) or bool(_ABOUT_CELLS.search(words(header)))


def describes_genes(header: str) -> bool:
    """Whether a column beside the cells, in a table with a row per gene, is known not to be one."""
    known = names_genes(header) or names_index(header) or names_summary(header)
    return known or bool(_ABOUT_GENES.search(words(header)))


def counted_gene(header: str) -> str:
    """`Nr1d1` for `Counts Nr1d1` or `Nr1d1_count`; empty for a header of another form."""
    match = _COUNTS_OF.fullmatch(header)
    return (match[1] or match[2]) if match else ""


def time_unit(text: str) -> str | None:
    """The key of `HOURS_PER_UNIT` that the text ends with, as in `Half-life (min)`."""
    last = words(text).rpartition(" ")[2]
    if (match := _HALF_LIFE.fullmatch(key(text))) and match[5] and not last.endswith("lifes"):
        last = match[5]
    return next((unit for unit, spellings in _UNITS.items() if re.fullmatch(spellings, last)), None)


def parse_time(label: str) -> tuple[float, str | None] | None:
    """The number and unit of a label such as `10min` or `t=2`."""
    match = _TIME.fullmatch(label)
    if not match or (match[2] and not time_unit(match[2])):
        return None
    return float(match[1].replace(",", ".")), time_unit(match[2])
