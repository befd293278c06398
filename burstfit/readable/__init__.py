"""What a person reads of a result. Nothing here draws, so the terminal and the figures can both use it.

- `labels`: how a quantity, a number, an interval and a status read.
- `rows`, `selection` and `saved`: a run's table, its model, its draws and its cells, read with their types.
- A module for each command: the columns that matter most, and paragraphs of plain text about the result.
- `terminal`: a table laid out to fit the screen.
"""
