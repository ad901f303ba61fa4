# The unit tests under AddressSanitizer, which also finds leaks, and UndefinedBehaviorSanitizer.

SANITIZED := $(BUILD)/sanitized
SANITIZED_TESTS := $(SANITIZED)/unit_tests
SANITIZED_SOURCES := $(shell scripts/sources-used-by tests/support/main.cpp $(call sources,tests/unit))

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
