# One CDC decoder: a library that stands in for the output plugin DECODER, under the same name.

DECODER ?= pgoutput
PG_CONFIG ?= pg_config
# As in the top-level Makefile: a relative path starts at the top.
BUILD ?= build
include ../version.mk
from_top = $(if $(filter /%,$(1)),,../)$(1)
OUT := $(call from_top,$(SERVER_BUILD))

# A decoder loads by itself, so it has its own copy of the code that it shares with the extension.
# From an archive, the linker takes only the objects that are used.
SHARED_FOLDERS = $(addprefix extension/,pg catalog pg/tuple capture/decode)
SHARED := $(patsubst ../%.cpp,%.o,$(wildcard $(SHARED_FOLDERS:%=../src/%/*.cpp)))
SHARED := $(SHARED:%=$(SERVER_BUILD)/%) $(patsubst ../%.cpp,$(BUILD)/%.o,$(wildcard ../src/core/base/*.cpp))
SHARED_FROM_HERE := $(foreach object,$(SHARED),$(call from_top,$(object)))
ARCHIVE = $(OUT)/cdc_decoders/lib$(DECODER)_shared.a

MODULE_big = $(DECODER)
OBJS = $(OUT)/cdc_decoders/$(DECODER).o
SHLIB_LINK = $(ARCHIVE) -lfmt -lstdc++
EXTRA_CLEAN = $(ARCHIVE) $(LINKED_FOR)

override with_llvm = no
# Beside the stock plugin, not over it.
override pkglibdir := $(shell $(PG_CONFIG) --pkglibdir)/cleave_decoders

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
include ../compile.mk

$(shlib): $(ARCHIVE)

$(OBJS): decoder.cpp $(ARCHIVE)
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) $(SERVER_CXXFLAGS) -I../src \
		-DCLEAVE_BASE_PLUGIN='"$(DECODER)"' -c $< -o $@

$(ARCHIVE): $(SHARED_FROM_HERE)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

# The top-level Makefile compiles these, once for the extension and every decoder.
.PHONY: shared-objects
$(SHARED_FROM_HERE): shared-objects ;
shared-objects:
	@$(MAKE) -s --no-print-directory -C .. BUILD=$(BUILD) $(SHARED)
