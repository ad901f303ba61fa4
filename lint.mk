# Checks of the source text. FILES narrows them, as in: make lint FILES=src/base/sql.cpp

FILES ?= $(shell find $(wildcard src cdc_decoders tests) -name '*.cpp' -o -name '*.h')
TIDY_TARGETS := $(addprefix tidy/,$(filter %.cpp,$(FILES)))

.PHONY: lint format check-format check-scripts $(TIDY_TARGETS)

lint: check-format check-scripts $(TIDY_TARGETS)

format:
	clang-format -i $(FILES)

check-format:
	clang-format --dry-run --Werror $(FILES)

check-scripts:
	shellcheck --external-sources scripts/* .ci/run

tidy/cdc_decoders/%: CLEAVE_CXXFLAGS += -DCLEAVE_BASE_PLUGIN='"pgoutput"'

# Without carets, clang does not print its count of the warnings hidden in system headers.
$(TIDY_TARGETS): tidy/%:
	clang-tidy --quiet $* -- $(CLEAVE_CXXFLAGS) $(SERVER_CXXFLAGS) -Itests -fno-caret-diagnostics
