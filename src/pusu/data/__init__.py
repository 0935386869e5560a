"""From files and frames to batches of typed columns.

    io/           locates the table in a file, and gives its cells in blocks, unparsed
    inference/    the first pass of training: draws a sample, and settles the `Schema`
    source.py     every other pass: settles a file's `Conventions`, and converts each block to a `Batch`
    parse/        pure functions from cells to numbers, dates and lists

Only `TableReader.heading` and `TableReader.blocks` read a file. No conversion does.
"""
