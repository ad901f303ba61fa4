#include <librdkafka/rdkafka.h>

// Older ones cannot log in to Kafka 4 with SCRAM.
static_assert(RD_KAFKA_VERSION >= 0x02060100,
              "cleave needs librdkafka 2.6.1 or later. Name the folder of its rdkafka.pc in "
              "PKG_CONFIG_PATH, and remove older headers from the compiler's search path.");
