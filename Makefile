# Builds and installs cleave; tests/tests.mk checks it. The extension is a PGXS module. Everything
# that is compiled or generated goes under $(BUILD).

# PGXS has a "check" of its own, which only refuses. So a second make runs ours by another name.
ifneq ($(filter check,$(MAKECMDGOALS)),)
.NOTPARALLEL:
.PHONY: $(MAKECMDGOALS)
$(MAKECMDGOALS):
	@$(MAKE) --no-print-directory $(patsubst check,sample,$@)
else

PG_CONFIG ?= pg_config
BUILD ?= build
# What the build and the tests download. Checkouts may share it.
export CLEAVE_DOWNLOADS ?= $(CURDIR)/build/downloads
# Objects that see the server's headers are kept apart for each major version. The rest serve all.
PG_MAJOR := $(shell $(PG_CONFIG) --version 2>/dev/null | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
SERVER_BUILD = $(BUILD)/pg$(PG_MAJOR)
LINKED_FOR = $(MODULE_big).so.for
EXTENSION_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" cleave.control)

sources = $(sort $(shell find $(1) -name '*.cpp'))
objects = $(patsubst %.cpp,$(BUILD)/%.o,$(1))

SERVER_SOURCES := $(call sources,src/extension)
CLI_SOURCES := $(call sources,src/tools/cli)
CORE_SOURCES := $(call sources,src/core src/driver)
# What only the program needs, so that the server never loads its libraries.
CLIENT_SOURCES := $(filter-out $(CLI_SOURCES),$(call sources,src/tools))
CLIENT_LIBS = $(RDKAFKA_LIBS) -lcpp-httplib -lsimdjson -lz -lzstd -lavro -lcurl -lpugixml -lgmp -lcrypto -lcctz
CORE := $(BUILD)/libcleave_core.a
CLIENT := $(BUILD)/libcleave_client.a
CLI := $(BUILD)/cleave

MODULE_big = cleave
OBJS = $(SERVER_SOURCES:%.cpp=$(SERVER_BUILD)/%.o)
SHLIB_LINK = $(CORE) -L$(shell $(PG_CONFIG) --libdir) -lpq -lfmt -lstdc++
EXTENSION = cleave
SCHEMA := $(addprefix src/extension/,$(shell grep -v '^\#' src/extension/schema.txt))
UPDATES := $(wildcard src/extension/updates/*/*.sql)
RELEASES := $(sort $(notdir $(patsubst %/,%,$(dir $(UPDATES)))))
CREATE_SCRIPT = $(BUILD)/cleave--$(EXTENSION_VERSION).sql
update_script = $(BUILD)/cleave--$(1)--$(EXTENSION_VERSION).sql
DATA_built = $(CREATE_SCRIPT) $(foreach from,$(RELEASES),$(call update_script,$(from)))
EXTRA_CLEAN = $(BUILD) $(LINKED_FOR)

# PGXS would compile the sources a second time, as C++14 bitcode that nothing inlines.
override with_llvm = no

PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifeq ($(PGXS),)
all install:
	$(error $(PG_CONFIG) finds no PGXS: run scripts/install-packages, or set PG_CONFIG)
else
include $(PGXS)

# --- How C++ is compiled. Only src/extension and the decoders see the server's headers.

# libpq's folder comes last, because it may also have another iconv.h or zlib.h than the system's.
CLEAVE_CXXFLAGS = -std=c++20 -fPIC -fvisibility=hidden -Wall -Wextra -Wshadow $(WERROR) \
	-Isrc -idirafter $(includedir)
SERVER_CXXFLAGS = -isystem $(includedir_server) -D_GNU_SOURCE -idirafter ./src/extension/pg

# PGXS names the tools that built PostgreSQL, which this machine may lack.
available_or = $(if $(shell command -v $(firstword $(1))),$(1),$(2))
CC := $(call available_or,$(CC),gcc)
CXX := $(call available_or,$(CXX),g++)
AR := $(call available_or,$(AR),ar)
# It also has their flags, of which GCC 12 lacks some. CFLAGS serve only for linking.
override CFLAGS := $(filter-out -W%,$(CFLAGS))
override CXXFLAGS := $(subst -isystem,-idirafter,$(filter-out -fexcess-precision=%,$(CXXFLAGS)))

ifeq ($(OPTIMIZE),no)
override CXXFLAGS += -O0
endif

# By default there is enough for a backtrace. Types and variables take long to write.
ifeq ($(DEBUG_INFO),no)
override CXXFLAGS += -g0
else ifneq ($(DEBUG_INFO),full)
override CXXFLAGS += -g1
endif

VERSION_CXXFLAGS = -DCLEAVE_VERSION='"$(EXTENSION_VERSION)"'
$(BUILD)/src/core/base/version.o: private CLEAVE_CXXFLAGS += $(VERSION_CXXFLAGS)
$(BUILD)/src/core/base/version.o: cleave.control

# The library's classes differ with the features that it was built with.
$(BUILD)/src/tools/sync/state_server.o: private CLEAVE_CXXFLAGS += $(shell pkg-config --cflags cpp-httplib)

# CLI11 runs once, and optimizing it would take longer than compiling the rest of the program.
UNOPTIMIZED = $(BUILD)/src/tools/cli/command_line.o
$(UNOPTIMIZED): private CLEAVE_CXXFLAGS += -O0

$(BUILD)/precompiled.h.gch $(SERVER_BUILD)/precompiled.h.gch: src/core/base/precompiled.h
	@mkdir -p $(@D)
	cp $< $(@D)/precompiled.h
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) -x c++-header $< -o $@

$(BUILD)/src/%.o: src/%.cpp $(BUILD)/precompiled.h.gch
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) -include $(BUILD)/precompiled.h -fpch-preprocess \
		-MMD -MP -c $< -o $@

$(SERVER_BUILD)/%.o: %.cpp $(SERVER_BUILD)/precompiled.h.gch
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) $(SERVER_CXXFLAGS) -include $(SERVER_BUILD)/precompiled.h \
		-fpch-preprocess -MMD -MP -c $< -o $@

# PGXS puts the library beside the Makefile, where one for another server could pass for up to date.
.PHONY: always
$(shlib): $(LINKED_FOR)
$(LINKED_FOR): always
	@echo '$(bindir) $(BUILD)' | cmp -s - $@ || echo '$(bindir) $(BUILD)' >$@

-include $(shell find $(BUILD) -mindepth 1 \( -name deb -o -name downloads -o -name postgresql \) -prune -o -type f -name '*.d' -print 2>/dev/null)

# --- Which librdkafka the program is linked with: the system's, if that is new enough.
#
# Otherwise the build downloads a static one. That way an installed program needs no further
# file, and OpenSSL, SASL and curl stay the system's, which libpq loads too.

RDKAFKA_MINIMUM := 2.6.1

ifeq ($(shell pkg-config --atleast-version=$(RDKAFKA_MINIMUM) rdkafka 2>/dev/null && echo yes),yes)
CLEAVE_CXXFLAGS += $(shell pkg-config --cflags rdkafka)
RDKAFKA_LIBS := $(shell pkg-config --libs rdkafka)
else
RDKAFKA := $(CLEAVE_DOWNLOADS)/librdkafka-at-least-$(RDKAFKA_MINIMUM)
CLEAVE_CXXFLAGS += -isystem $(RDKAFKA)/include
# Debian 12's ld turns one of its pushes of an address into a call, unless told not to relax.
RDKAFKA_LIBS := $(RDKAFKA)/lib/librdkafka.a -Wl,--exclude-libs,librdkafka.a -Wl,--no-relax \
	-llz4 -lsasl2 -lssl -lcrypto -lcurl -lzstd -lz

librdkafka:
	@test -d $(RDKAFKA) || scripts/provide librdkafka $(RDKAFKA_MINIMUM) $(RDKAFKA)
endif

# Whatever is compiled waits for its precompiled header.
.PHONY: librdkafka
$(BUILD)/precompiled.h.gch: | librdkafka

# What a package must say about a library that is linked in.
.PHONY: print-bundled-licenses
print-bundled-licenses: | librdkafka
	@$(if $(RDKAFKA),printf '\nThe program contains librdkafka:\n\n' && \
		cat $(RDKAFKA)/share/doc/librdkafka/LICENSES.txt,:)

# --- The libraries, the program and the SQL.

$(shlib): $(CORE)

$(CORE): $(call objects,$(CORE_SOURCES))
$(CLIENT): $(call objects,$(CLIENT_SOURCES))
$(CORE) $(CLIENT):
	rm -f $@ && $(AR) rcs $@ $^

# The linker keeps the first copy of each inline function, std::string's among them. So the object
# that is not optimized comes after all others.
$(CLI): $(call objects,$(CLI_SOURCES)) $(CLIENT) $(CORE) $(LINKED_FOR)
	$(CXX) -pthread $(filter-out $(LINKED_FOR) $(UNOPTIMIZED),$^) $(UNOPTIMIZED) $(CLIENT) $(CORE) \
		$(LDFLAGS) -L$(libdir) -lpq -lfmt $(CLIENT_LIBS) -o $@

.PHONY: cli-install cli-uninstall
all: $(CLI)
install uninstall: %: cli-%

cli-install: $(CLI)
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $(CLI) '$(DESTDIR)$(bindir)/cleave'

cli-uninstall:
	rm -f '$(DESTDIR)$(bindir)/cleave'

$(CREATE_SCRIPT): $(SCHEMA)
	@mkdir -p $(@D)
	cat $^ > $@

$(call update_script,%): $(SCHEMA) $(UPDATES) scripts/update-script
	@mkdir -p $(@D)
	scripts/update-script src/extension/updates $* > $@.new && mv $@.new $@

# --- The CDC decoders. Each has the name of a stock plugin, so they get a folder of their own.

DECODERS = $(patsubst %,$(SERVER_BUILD)/cdc_decoders/%.so,pgoutput wal2json)
DECODER_FOLDER = $(DESTDIR)$(pkglibdir)/cleave_decoders

.PHONY: decoders-install decoders-uninstall
all: $(DECODERS)
install uninstall: %: decoders-%

$(DECODERS): $(SERVER_BUILD)/cdc_decoders/%.so: cdc_decoders/decoder.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) $(SERVER_CXXFLAGS) -DCLEAVE_BASE_PLUGIN='"$*"' -MMD -MP \
		-shared $< $(LDFLAGS) -o $@

decoders-install: $(DECODERS)
	$(MKDIR_P) '$(DECODER_FOLDER)'
	$(INSTALL_SHLIB) $^ '$(DECODER_FOLDER)'

decoders-uninstall:
	rm -f $(foreach decoder,$(notdir $(DECODERS)),'$(DECODER_FOLDER)/$(decoder)')
	rmdir '$(DECODER_FOLDER)' 2>/dev/null || true

include tests/tests.mk
endif

# These work on a machine that has nothing but make: a second make sees the new packages.
export PG_CONFIG
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: sample test test-all demo bench bench-growth soak history differential
sample test test-all demo bench bench-growth soak history differential:
	@scripts/install-packages
	@$(MAKE) -s --no-print-directory $(PARALLEL) run-$@

.PHONY: deb test-install
deb:
	@scripts/install-packages build-essential debhelper
	@scripts/build-deb '$(BUILD)'

test-install:
	@scripts/install-packages git lintian systemd
	@scripts/test-install $(ONLY)

endif
