# The extension is a PGXS module. Everything that is compiled or generated goes under $(BUILD).

PG_CONFIG ?= pg_config
BUILD ?= build
# What the build and the tests download. Checkouts may share it.
export CLEAVE_DOWNLOADS ?= $(CURDIR)/build/downloads
include version.mk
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
include compile.mk
include tests/tests.mk
include lint.mk
include librdkafka.mk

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

# A decoder links objects of the extension, so it is built after them.
DECODERS = pgoutput wal2json
all: $(DECODERS:%=decoder-%)
install uninstall clean: %: decoders-%
decoders-install: all

decoder-%: $(shlib)
	@$(MAKE) --no-print-directory -C cdc_decoders DECODER=$* BUILD=$(BUILD)

decoders-%:
	@for decoder in $(DECODERS); do \
		$(MAKE) --no-print-directory -C cdc_decoders DECODER=$$decoder BUILD=$(BUILD) $* || exit; \
	done

uninstall: remove-decoder-folder
.PHONY: remove-decoder-folder
remove-decoder-folder: decoders-uninstall
	rmdir '$(DESTDIR)$(pkglibdir)/cleave_decoders' 2>/dev/null || true
endif

# These work on a machine that has nothing but make: a second make sees the new packages.
export PG_CONFIG
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: test test-all demo bench bench-growth soak differential
test test-all demo bench bench-growth soak differential:
	@scripts/install-packages
	@$(MAKE) -s --no-print-directory $(PARALLEL) run-$@

.PHONY: deb test-install
deb:
	@scripts/install-packages build-essential debhelper
	@scripts/build-deb '$(BUILD)'

test-install:
	@scripts/install-packages git lintian systemd
	@scripts/test-install $(ONLY)
