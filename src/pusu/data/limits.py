"""The sizes of batches, and the limits above which input is refused. docs/data.md states them."""

BATCH_ROWS = 262_144
BATCH_BYTES = 8 * 2**20
BATCH_COLUMNS = 2_500  # Each column of a batch has a fixed cost, so a wider file gets larger batches.

SAMPLE_ROWS = 20_000
SAMPLE_BYTES = 40 * 2**20

MAX_INVALID_SHARE = 0.05  # The share of a number, date or time column's filled cells that may be unreadable.
MAX_CLASSES = 10_000
MAX_LABEL = 1e100  # The largest absolute value of a numeric label, whose square must be finite too.
MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 16 * 2**20
MAX_JSON_BYTES = 128 * 2**20
MAX_WORKBOOK_BYTES = 512 * 2**20
MAX_WORKBOOK_CELLS = 20_000_000
MAX_SPARSE_WORKBOOK_CELLS = 2_000_000  # In a sheet where fewer than one cell in fifty is filled.
