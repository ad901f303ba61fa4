# How C++ is compiled. Only src/extension and the decoders see the server's headers.

# libpq's folder comes last, because it may also have another iconv.h or zlib.h than the system's.
CLEAVE_CXXFLAGS = -std=c++20 -fPIC -fvisibility=hidden -Wall -Wextra -Wshadow $(WERROR) \
	-Isrc -idirafter $(includedir)
TOP := $(dir $(lastword $(MAKEFILE_LIST)))
SERVER_CXXFLAGS = -isystem $(includedir_server) -D_GNU_SOURCE -idirafter $(TOP)src/extension/pg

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

ifeq ($(DEBUG_INFO),no)
override CXXFLAGS += -g0
endif

VERSION_CXXFLAGS = -DCLEAVE_VERSION='"$(EXTENSION_VERSION)"'
$(BUILD)/src/core/base/version.o: private CLEAVE_CXXFLAGS += $(VERSION_CXXFLAGS)
$(BUILD)/src/core/base/version.o: $(wildcard cleave.control)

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
