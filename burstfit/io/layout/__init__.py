"""All the guessing about a sheet: which layout it has, and each column's role, with the evidence for it.

Options come before any guess. What the evidence leaves open is refused, with the option that settles it.

| Question                                  | Module                                  |
|-------------------------------------------|-----------------------------------------|
| Which rows are neither genes nor cells?   | `summary_rows`, `background_rows`       |
| Is it a table of counts at all?           | `histograms`, `molecules`               |
| Is it long, and which column is which?    | `long_table`                            |
| If it is wide, which column is which?     | `wide_table`, `header_rows`, `columns`  |
| Which way round is it?                    | `orientation`                           |

The evidence is of two kinds: headers (`burstfit.io.vocabulary`) and the values below them (`values`).
"""

from burstfit.io.histogram import expand_histogram, expand_single_column
from burstfit.io.layout.background_rows import drop_background_rows
from burstfit.io.layout.long_table import infer_long, is_long
from burstfit.io.layout.roles import Kind, Layout, Role
from burstfit.io.layout.summary_rows import drop_summary_rows
from burstfit.io.layout.wide_table import infer_wide
from burstfit.io.request import Request
from burstfit.io.sheet import Sheet

__all__ = ["Kind", "Layout", "Role", "infer_layout"]


def infer_layout(sheet: Sheet, request: Request) -> Layout:
    """What the rows and columns of a sheet mean, given the options in `request`."""
    sheet = drop_background_rows(drop_summary_rows(sheet), request.count)
    if request.histogram:
        sheet = expand_single_column(sheet, request)
    if request.weight is not None:
        sheet = expand_histogram(sheet, request.weight)
    return infer_long(sheet, request) if is_long(sheet, request) else infer_wide(sheet, request)
