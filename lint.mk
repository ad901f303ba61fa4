# Checks of the source text. FILES narrows them, as in: make lint FILES=src/core/base/sql.cpp

FILES ?= $(shell find $(wildcard src cdc_decoders tests) -name '*.cpp' -o -name '*.h')

# clang-tidy reads the files of a group as one, so a group is files that share their headers.
TIDY_FILES := $(sort $(filter %.cpp,$(FILES)))
TIDY_server := $(filter src/extension/% cdc_decoders/% tests/modules/%,$(TIDY_FILES))
TIDY_tests := $(filter-out $(TIDY_server),$(filter tests/%,$(TIDY_FILES)))
TIDY_core := $(filter-out $(TIDY_server) $(TIDY_tests),$(TIDY_FILES))
TIDY_TARGETS := tidy-server tidy-tests tidy-core

.PHONY: lint format check-format check-layers check-scripts check-python $(TIDY_TARGETS)

lint: check-format check-layers check-scripts check-python $(TIDY_TARGETS)

format:
	clang-format -i $(FILES)

check-format:
	clang-format --dry-run --Werror $(FILES)

check-layers:
	scripts/check-layers

check-scripts:
	shellcheck --external-sources scripts/* .ci/run

check-python:
	ruff check --no-cache --quiet tests
	ruff format --no-cache --quiet --check --line-length 100 tests

tidy-server: CLEAVE_CXXFLAGS += $(SERVER_CXXFLAGS) -DCLEAVE_BASE_PLUGIN='"pgoutput"'
tidy-core: CLEAVE_CXXFLAGS += $(VERSION_CXXFLAGS)

$(TIDY_TARGETS): tidy-%:
	scripts/tidy-together $(TIDY_$*) -- $(CLEAVE_CXXFLAGS) -Itests
