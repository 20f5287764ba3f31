"""The largest input that is read. Anything beyond is refused with a message."""

MAX_TEXT_BYTES = 8 << 30
MAX_ROWS = 500_000_000
MAX_COLUMNS = 10_000
MAX_ID_BYTES = 2048
# The separator and the header are found from this many rows at the top of a file.
SAMPLE_ROWS = 100
