"""Bounds on what one server can make us hold or do. docs/reference/limits.md gives each one's outcome."""

MAX_BODY_BYTES = 8 * 2**20  # after inflating; a real list of 1,076 tools is far below this
MAX_PAGE_BYTES = 64 * 2**10  # of a web page, which only has to be recognised as one
MAX_VISIT_BYTES = 24 * 2**20
MAX_JSON_DEPTH = 128  # keeps every recursive reader inside its stack
MAX_JSON_VALUES = 500_000  # tiny values take some thirty times their size in memory
MAX_STREAM_LINES = 200_000
MAX_STREAM_MESSAGES = 1_000
MAX_LIST_PAGES = 50
MAX_LIST_ITEMS = 10_000
MAX_REDIRECTS = 5
MAX_RESUMPTIONS = 5  # of one request's stream
MAX_URL_LENGTH = 4_096
MAX_SCHEMA_BYTES = 2**20
MAX_EXPLAINED_SCHEMA_BYTES = 16 * 2**10  # jsonschema's messages are clearer, but it is slow
