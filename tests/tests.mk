# Builds and runs the tests and the linters. CONTRIBUTING.md describes the targets.

SUPPORT := $(BUILD)/tests/libsupport.a
UNIT_TESTS := $(BUILD)/tests/unit_tests
CLUSTER_TESTS := $(BUILD)/tests/cluster_tests
DEMO := $(BUILD)/tests/run_demo
BENCH := $(BUILD)/tests/run_bench
TEST_MODULES := $(patsubst %.cpp,$(SERVER_BUILD)/%.so,$(wildcard tests/modules/*.cpp))
PRECOMPILED := $(BUILD)/tests/precompiled.h

TEST_CXXFLAGS = -O0 -pthread $(CLEAVE_CXXFLAGS) -Itests
LINK_PROGRAM = $(CXX) -pthread $^ $(LDFLAGS) -lpq -lfmt -o $@

# Lets ccache, where it is used, cache what is compiled with the precompiled header.
export CCACHE_SLOPPINESS = pch_defines,time_macros

$(PRECOMPILED).gch: tests/support/precompiled.h
	@mkdir -p $(@D)
	cp $< $(PRECOMPILED)
	$(CXX) $(TEST_CXXFLAGS) -x c++-header $< -o $@

$(BUILD)/tests/%.o: tests/%.cpp $(PRECOMPILED).gch
	@mkdir -p $(@D)
	$(CXX) $(TEST_CXXFLAGS) -include $(PRECOMPILED) -fpch-preprocess -MMD -MP -c $< -o $@

# A test module is server code, with its own copy of the bridge.
$(TEST_MODULES): %.so: %.o $(patsubst %,$(SERVER_BUILD)/src/extension/pg/%.o,function guard scope spi) $(CORE)
	$(CXX) -shared $^ $(LDFLAGS) -lfmt -o $@

$(SUPPORT): $(call objects,$(call sources,tests/support))
	rm -f $@ && $(AR) rcs $@ $^

$(UNIT_TESTS): $(call objects,$(call sources,tests/unit)) $(SUPPORT) $(CLIENT) $(CORE)
	$(LINK_PROGRAM) -lgmock -lgtest $(CLIENT_LIBS)

$(CLUSTER_TESTS): $(call objects,$(call sources,$(addprefix tests/,core driver extension tools manual))) $(SUPPORT) $(CLIENT) $(CORE)
	$(LINK_PROGRAM) -lgmock -lgtest $(CLIENT_LIBS)

$(DEMO): $(call objects,$(call sources,tests/demo)) $(SUPPORT) $(CORE)
	$(LINK_PROGRAM)

$(BENCH): $(call objects,$(call sources,tests/bench)) $(SUPPORT) $(CLIENT) $(CORE)
	$(LINK_PROGRAM) $(CLIENT_LIBS)

.PHONY: install-for-tests run-test run-test-all test-servers test-main test-pg-upgrade test-unit \
	test-cluster test-regress test-isolation test-stock-specs run-demo run-bench run-bench-growth run-soak \
	run-history run-differential record-release server-start server-stop

install-for-tests: install
	$(if $(DESTDIR),,$(error test modules go into a sandbox only))
	for module in $(wildcard $(TEST_MODULES)); do $(INSTALL_SHLIB) $$module '$(DESTDIR)$(pkglibdir)'; done

FILTER ?= *
VERSIONS ?= 15 16 17 18
NEWEST = $(lastword $(sort $(VERSIONS)))
FROM ?= 15
SEED ?= $(shell date +%s)
FAULTS ?= 200
MINUTES ?= 60
RUNS ?= 5
ROWS ?= 1000000
WRITES_PER_SECOND ?= 1000
PLOT ?= $(BUILD)/write-latency.svg

RUN_TESTS = scripts/in-sandbox scripts/run-tests $(BUILD)
sql_tests = $(foreach name,$(or $(T),*),'$(1):$(name)')
# Only Debian's server has a source package, with the specs of its version.
STOCK_SAMPLE = $(if $(filter /usr/lib/postgresql/%,$(bindir)),stock:sample)
SERVER_TESTS = 'cluster:$(FILTER)' $(call sql_tests,regress) $(call sql_tests,isolation) $(STOCK_SAMPLE)

# Downloads Kafka and Debezium. A test that needs them would do so too, within its time limit.
.PHONY: peers
peers:
	scripts/install-packages default-jdk-headless maven
	scripts/java-peer

# Every suite, even when one fails. The unit tests are built once, with the sanitizers.
run-test: all peers $(SANITIZED_TESTS) $(CLUSTER_TESTS) $(TEST_MODULES) $(DEMO) $(BENCH)
	@status=0; $(MAKE) test-sanitized || status=1; scripts/test-packaging || status=1; \
	$(RUN_TESTS) $(SERVER_TESTS) && exit $$status

# "make check": the unit tests, and one case of every feature.
.PHONY: run-sample
run-sample: all peers $(UNIT_TESTS) $(CLUSTER_TESTS) $(TEST_MODULES)
	@status=0; $(MAKE) test-unit || status=1; \
	$(RUN_TESTS) $$(sed '/^#/d' tests/check.txt) && exit $$status

# The suites that need servers, on the PostgreSQL of PG_CONFIG.
test-servers: all peers $(CLUSTER_TESTS) $(TEST_MODULES) $(DEMO) $(BENCH)
	+$(RUN_TESTS) $(SERVER_TESTS)

# The main job, and what the oldest version has to skip.
NEWER_CASES = $(basename $(notdir $(shell grep -l '^-- since:' tests/cases/tables/*.sql)))
test-main: FILTER = $(subst $() ,:,AcrossNodes.NoWriteIsLost* Manual.TheTutorial* NewerVersions* \
	Copier.AllowsFor* CdcClusterSubscription.ThatAsks* $(subst -,_,$(NEWER_CASES:%=TableCases*/%)))
test-main: test-cluster

run-test-all: test-sanitized
	+@status=0; scripts/for-versions '$(VERSIONS)' test-servers || status=1; \
	scripts/for-versions $(NEWEST) test-pg-upgrade FROM='$(filter-out $(NEWEST),$(VERSIONS))' && exit $$status

# From each major version in FROM to the PostgreSQL of PG_CONFIG.
test-pg-upgrade: all
	+scripts/in-sandbox sh -c 'CLEAVE_NEW_SANDBOX=$$CLEAVE_SANDBOX \
		scripts/for-versions "$(FROM)" test-cluster FILTER="PgUpgrade.*"'

test-unit: $(UNIT_TESTS)
	$(UNIT_TESTS) --gtest_brief=1 --gtest_filter='$(FILTER)'

test-cluster: all $(CLUSTER_TESTS) $(TEST_MODULES)
	+$(RUN_TESTS) 'cluster:$(FILTER)'

test-regress test-isolation: test-%: all
	+$(RUN_TESTS) $(call sql_tests,$*)

test-stock-specs: all
	+$(RUN_TESTS) 'stock:$(or $(T),*)'

.PHONY: test-packaging
test-packaging: all
	+scripts/test-packaging

run-soak: all $(CLUSTER_TESTS)
	+CLEAVE_SOAK_SEED=$(SEED) CLEAVE_SOAK_FAULTS=$(FAULTS) CLEAVE_EVERY_FAULT=1 CLEAVE_TEST_TIMEOUT=0 \
		scripts/in-sandbox $(CLUSTER_TESTS) --gtest_filter='Soak.*:*/FaultPoints.*'

run-history: FAULTS = 1000
run-history: all $(CLUSTER_TESTS)
	+CLEAVE_HISTORY_SEED=$(SEED) CLEAVE_HISTORY_FAULTS=$(FAULTS) CLEAVE_TEST_TIMEOUT=0 \
		scripts/in-sandbox $(CLUSTER_TESTS) --gtest_filter='HistoryWithFaults.*'

run-differential: all $(CLUSTER_TESTS)
	+CLEAVE_DIFFERENTIAL_SEED=$(SEED) CLEAVE_DIFFERENTIAL_MINUTES=$(MINUTES) CLEAVE_TEST_TIMEOUT=0 \
		CLEAVE_DIFFERENTIAL_SCRIPTS='$(BUILD)/differential' scripts/in-sandbox $(CLUSTER_TESTS) \
		--gtest_also_run_disabled_tests --gtest_filter=Differential.DISABLED_ForMinutes

run-demo: all $(DEMO)
	+scripts/in-sandbox $(DEMO)

run-bench-growth: RUNS = 1
run-bench-growth: ONLY = growth job_memory
run-bench run-bench-growth: all $(BENCH)
	+CLEAVE_BENCH_PLOT='$(abspath $(PLOT))' \
		scripts/in-sandbox $(BENCH) $(RUNS) $(ROWS) $(WRITES_PER_SECOND) $(ONLY)

record-release: all $(CLUSTER_TESTS)
	+scripts/in-sandbox $(CLUSTER_TESTS) --gtest_also_run_disabled_tests \
		--gtest_filter=Releases.DISABLED_Record

server-start: all
	+scripts/in-sandbox --start $(BUILD)/server.env

server-stop:
	scripts/in-sandbox --stop $(BUILD)/server.env

# --- The unit tests under AddressSanitizer, which also finds leaks, and UndefinedBehaviorSanitizer.

SANITIZED := $(BUILD)/sanitized
SANITIZED_TESTS := $(SANITIZED)/unit_tests

# The files $(1) and what they use, directly or not: each header, and the source of the same name.
included_by = $(wildcard $(foreach name,$(shell sed -n 's/^.include "\(.*\)\.h"$$/\1/p' $(1) | sort -u),\
	src/$(name).h src/$(name).cpp tests/$(name).h tests/$(name).cpp))
used_by = $(if $(1),$(1) $(call used_by,$(filter-out $(1) $(2),$(call included_by,$(1))),$(1) $(2)))
SANITIZED_SOURCES := $(sort $(filter %.cpp,$(call used_by,tests/support/main.cpp $(call sources,tests/unit))))

SANITIZERS = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# -g1 is enough for a report to name files and lines.
SANITIZED_CXXFLAGS = $(TEST_CXXFLAGS) $(SANITIZERS) -D_GLIBCXX_ASSERTIONS -g1

$(SANITIZED)/src/core/base/version.o: private CLEAVE_CXXFLAGS += $(VERSION_CXXFLAGS)

$(SANITIZED)/precompiled.h.gch: tests/support/precompiled.h
	@mkdir -p $(@D)
	cp $< $(SANITIZED)/precompiled.h
	$(CXX) $(SANITIZED_CXXFLAGS) -x c++-header $< -o $@

$(SANITIZED)/%.o: %.cpp $(SANITIZED)/precompiled.h.gch
	@mkdir -p $(@D)
	$(CXX) $(SANITIZED_CXXFLAGS) -include $(SANITIZED)/precompiled.h -fpch-preprocess \
		-MMD -MP -c $< -o $@

# The ordinary libraries supply, unchecked, any file that has no header of its own name.
# Without -no-pie, a kernel may load the program where GCC 12's sanitizer keeps its heap.
$(SANITIZED_TESTS): $(SANITIZED_SOURCES:%.cpp=$(SANITIZED)/%.o) $(CLIENT) $(CORE)
	$(LINK_PROGRAM) $(SANITIZERS) -no-pie -lgmock -lgtest $(CLIENT_LIBS)

.PHONY: test-sanitized
test-sanitized: $(SANITIZED_TESTS)
	ASAN_OPTIONS=detect_leaks=1:detect_stack_use_after_return=1 UBSAN_OPTIONS=print_stacktrace=1 \
		$(SANITIZED_TESTS) --gtest_brief=1 --gtest_filter='$(FILTER)'

# --- Checks of the source text. FILES narrows them, as in: make lint FILES=src/core/base/sql.cpp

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
	scripts/lint layers

check-scripts:
	shellcheck --external-sources scripts/* .ci/run

check-python:
	ruff check --no-cache --quiet tests
	ruff format --no-cache --quiet --check --line-length 100 tests

tidy-server: CLEAVE_CXXFLAGS += $(SERVER_CXXFLAGS) -DCLEAVE_BASE_PLUGIN='"pgoutput"'
tidy-core: CLEAVE_CXXFLAGS += $(VERSION_CXXFLAGS)

$(TIDY_TARGETS): tidy-%:
	scripts/lint tidy $(TIDY_$*) -- $(CLEAVE_CXXFLAGS) -Itests

$(PRECOMPILED).gch $(SANITIZED)/precompiled.h.gch $(TIDY_TARGETS): | librdkafka
