"""The tables of a store, and the versions of what they hold. docs/storage.md describes each."""

FORMAT_VERSION = 1
"""Of the tables that hold the truth. Raising it calls for a migration."""

DERIVED_VERSION = 5
"""Of everything worked out from the motions. Raise it whenever that comes out differently."""

MOTIONS = "motions"
RECORDS = "records"
SETTINGS = "settings"

NAMES = "names"
SOURCES = "sources"
VACANT = "vacant"

STATE = "state"
JOURNAL = "journal"
DESCRIPTORS = "descriptors"
COLUMNS = "columns"
FIELDS = "fields"
MEMBERS = "members"
TRACKS = "tracks"
MODEL = "model"

TRUTH = (MOTIONS, RECORDS, SETTINGS)
LOOKUPS = (NAMES, SOURCES, VACANT)
DERIVED = (STATE, JOURNAL, DESCRIPTORS, COLUMNS, FIELDS, MEMBERS, TRACKS, MODEL)
TABLES = (*TRUTH, *LOOKUPS, *DERIVED)
