"""Bounds that keep memory flat whatever the input. All lie well above real use."""

MB = 2**20

MAX_RECORD_BYTES = 32 * MB  # a full page of the Twitter API is about 3 MB
MAX_TEXT_CHARS = 32_768  # the longest posts on X have 25,000
MAX_ID_BYTES = 512
MAX_COLUMNS = 5_000
MAX_WRAPPERS = 6  # a Couchbase row around a page of posts is 2
MAX_WORKBOOK_BYTES = 1024 * MB  # uncompressed; a workbook is the one format that is read whole
EXPANSION_RATIO = 250
FREE_EXPANSION_BYTES = 32 * MB  # below this size, no compression ratio is suspect

BATCH_ROWS = 100_000
MAX_BATCH_BYTES = 128 * MB  # of so many rows' cells
BATCH_BYTES = 16 * MB
