# Which librdkafka the program is linked with: the system's, if that is new enough.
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
	@test -d $(RDKAFKA) || scripts/download-librdkafka $(RDKAFKA_MINIMUM) $(RDKAFKA)
endif

# Whatever is compiled waits for its precompiled header.
.PHONY: librdkafka
$(BUILD)/precompiled.h.gch $(PRECOMPILED).gch $(SANITIZED)/precompiled.h.gch $(TIDY_TARGETS): | librdkafka

# What a package must say about a library that is linked in.
.PHONY: print-bundled-licenses
print-bundled-licenses: | librdkafka
	@$(if $(RDKAFKA),printf '\nThe program contains librdkafka:\n\n' && \
		cat $(RDKAFKA)/share/doc/librdkafka/LICENSES.txt,:)
