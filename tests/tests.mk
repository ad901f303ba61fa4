# Builds and runs the tests. CONTRIBUTING.md describes the targets.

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
	test-cluster test-regress test-isolation run-demo run-bench run-bench-growth run-soak run-differential \
	record-release server-start server-stop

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

RUN_CLUSTER_TESTS = scripts/run-cluster-tests $(CLUSTER_TESTS) '$(FILTER)'
run_sql_tests = scripts/run-sql-tests $(1) $(BUILD)/$(1) $(T)
RUN_SERVER_TESTS = $(RUN_CLUSTER_TESTS) '$(call run_sql_tests,regress)' '$(call run_sql_tests,isolation)'

include tests/sanitized.mk

# Downloads Kafka and Debezium. A test that needs them would do so too, within its time limit.
.PHONY: peers
peers:
	scripts/install-packages default-jdk-headless maven
	scripts/java-peer

# Every suite, even when one fails. The unit tests are built once, with the sanitizers.
run-test: all peers $(SANITIZED_TESTS) $(CLUSTER_TESTS) $(TEST_MODULES) $(DEMO) $(BENCH)
	@status=0; $(MAKE) test-sanitized || status=1; scripts/test-packaging || status=1; \
	scripts/in-sandbox $(RUN_SERVER_TESTS) && exit $$status

# The suites that need servers, on the PostgreSQL of PG_CONFIG.
test-servers: all peers $(CLUSTER_TESTS) $(TEST_MODULES) $(DEMO) $(BENCH)
	+scripts/in-sandbox $(RUN_SERVER_TESTS)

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
	+scripts/in-sandbox $(RUN_CLUSTER_TESTS)

test-regress test-isolation: test-%: all
	+scripts/in-sandbox $(call run_sql_tests,$*)

.PHONY: test-packaging
test-packaging: all
	+scripts/test-packaging

run-soak: all $(CLUSTER_TESTS)
	+CLEAVE_SOAK_SEED=$(SEED) CLEAVE_SOAK_FAULTS=$(FAULTS) CLEAVE_EVERY_FAULT=1 CLEAVE_TEST_TIMEOUT=0 \
		scripts/in-sandbox $(CLUSTER_TESTS) --gtest_filter='Soak.*:*/FaultPoints.*'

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
	+scripts/scratch-server start $(BUILD)/server.env

server-stop:
	scripts/scratch-server stop $(BUILD)/server.env
