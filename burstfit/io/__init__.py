"""Files in, validated counts out.

A file becomes a `Sheet` of columns (`files`), a layout turns that into a `Table` of genes by
cells (`long`, `wide`; `annotated` and `tenx` make one directly), and the options narrow it to a `Dataset` (`read`).
"""

from burstfit.data.dataset import Dataset
from burstfit.io.gene_info import read_gene_info
from burstfit.io.read import read_counts, read_dataset

__all__ = ["Dataset", "read_counts", "read_dataset", "read_gene_info"]
