# How C++ is compiled. Only src/server and the decoders see the server's headers.

CLEAVE_CXXFLAGS = -std=c++20 -fPIC -fvisibility=hidden -Wall -Wextra -Wshadow $(WERROR) \
	-Isrc -isystem $(includedir)
SERVER_CXXFLAGS = -isystem $(includedir_server) -D_GNU_SOURCE

$(BUILD)/src/server/%.o: CLEAVE_CXXFLAGS += $(SERVER_CXXFLAGS)

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(CLEAVE_CXXFLAGS) -MMD -MP -c $< -o $@

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
