"""Files in, validated counts out. `read` is the place to start.

    file ──> Sheet ──> CountTable ──> Dataset
             columns   genes × cells  the genes and cells asked for, with size factors

1. **Formats** (`formats`). Text (`delimited`), workbooks, Parquet and DataFrames become a `Sheet` of named columns
   (`files`). AnnData (`h5ad`) and Cell Ranger's output (`tenx`) fix their own layout, and skip the next step.
2. **Layouts.** A sheet becomes a `CountTable`: it is `long`, `wide`, `ragged` or a `histogram`.
3. **Options** (`request`). They choose genes (`gene_names`) and cells (`cell_metadata`), and add `size_factors` and
   half-lives (`gene_info`). Then `reading_notes` tells the user what was understood.

What a sheet does not state is inferred in one place, `layout`. It gives each column's role with the evidence for it.
Options come before any inference, and what the evidence leaves open is refused, with the option that settles it.
"""

from burstfit.data.dataset import Dataset
from burstfit.io.gene_info import read_gene_info
from burstfit.io.read import read_counts, read_dataset

__all__ = ["Dataset", "read_counts", "read_dataset", "read_gene_info"]
