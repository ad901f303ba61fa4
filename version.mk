# Objects that see the server's headers are kept apart for each major version. The rest serve all.
PG_MAJOR := $(shell $(PG_CONFIG) --version 2>/dev/null | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
SERVER_BUILD = $(BUILD)/pg$(PG_MAJOR)
LINKED_FOR = $(MODULE_big).so.for
