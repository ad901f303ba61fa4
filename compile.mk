# How C++ is compiled. Only src/server and the decoders see the server's headers.

CLEAVE_CXXFLAGS = -std=c++20 -fPIC -fvisibility=hidden -Wall -Wextra -Wshadow $(WERROR) \
	-Isrc -isystem $(includedir)
SERVER_CXXFLAGS = -isystem $(includedir_server) -D_GNU_SOURCE

ifeq ($(DEBUG_INFO),no)
override CXXFLAGS += -g0
endif

$(BUILD)/src/server/%.o: private CLEAVE_CXXFLAGS += $(SERVER_CXXFLAGS)

VERSION_CXXFLAGS = -DCLEAVE_VERSION='"$(EXTENSION_VERSION)"'
$(BUILD)/src/base/version.o: private CLEAVE_CXXFLAGS += $(VERSION_CXXFLAGS)
$(BUILD)/src/base/version.o: $(wildcard cleave.control)

# The library's classes differ with the features that it was built with.
$(BUILD)/src/sync/state_server.o: private CLEAVE_CXXFLAGS += $(shell pkg-config --cflags cpp-httplib)

# CLI11 runs once, and optimizing it would take longer than compiling the rest of the program.
$(BUILD)/src/cli/command_line.o: private CLEAVE_CXXFLAGS += -O0

$(BUILD)/precompiled.h.gch: src/base/precompiled.h
	@mkdir -p $(@D)
	cp $< $(BUILD)/precompiled.h
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) -x c++-header $< -o $@

$(BUILD)/src/%.o: src/%.cpp $(BUILD)/precompiled.h.gch
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) -include $(BUILD)/precompiled.h -fpch-preprocess \
		-MMD -MP -c $< -o $@

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
