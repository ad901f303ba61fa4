import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.TreeSet;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Reads topics as a sink of Kafka Connect does. Usage: ConnectReader BROKERS TOPIC_PREFIX
 *
 * <p>The converter takes a value of the wrong type for zero, null or an empty array, in silence. So
 * each key and value is written back, and must be what it was. Prints those that are not.
 */
public final class ConnectReader {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final JsonConverter CONVERTER = new JsonConverter();
  private static final TreeSet<String> FAULTS = new TreeSet<>();

  private static int compareLeaves(JsonNode a, JsonNode b) {
    // JSON has no such numbers. The converter writes these strings itself, and reads them as zero.
    if (b.isFloatingPointNumber() && a.asText().matches("NaN|-?Infinity")) return 0;
    boolean fraction = a.isNumber() && b.isFloatingPointNumber();
    return a.equals(b) || (fraction && a.floatValue() == b.floatValue()) ? 0 : 1;
  }

  private static void compare(String path, JsonNode sent, JsonNode read) {
    if (sent.isObject() && read.isObject()) {
      sent.fieldNames().forEachRemaining(f -> compare(path + "." + f, sent.get(f), read.path(f)));
    } else if (!sent.equals(ConnectReader::compareLeaves, read)) {
      FAULTS.add(path + ": " + sent + " is read as " + read);
    }
  }

  private static void check(String topic, byte[] sent) throws IOException {
    if (sent == null) return;
    var data = CONVERTER.toConnectData(topic, sent);
    byte[] read = CONVERTER.fromConnectData(topic, data.schema(), data.value());
    compare(topic, JSON.readTree(sent).get("payload"), JSON.readTree(read).get("payload"));
  }

  public static void main(String[] arguments) throws IOException {
    CONVERTER.configure(Map.of("schemas.enable", true), false);
    var bytes = new ByteArrayDeserializer();
    var consumer = new KafkaConsumer<>(Map.of("bootstrap.servers", arguments[0]), bytes, bytes);
    var partitions =
        consumer.listTopics().values().stream()
            .flatMap(list -> list.stream())
            .filter(each -> each.topic().startsWith(arguments[1]))
            .map(each -> new TopicPartition(each.topic(), each.partition()))
            .toList();
    consumer.assign(partitions);
    consumer.seekToBeginning(partitions);
    long left = consumer.endOffsets(partitions).values().stream().mapToLong(end -> end).sum();
    if (left == 0) FAULTS.add("there are no messages");
    while (left > 0) {
      for (var message : consumer.poll(Duration.ofSeconds(1))) {
        check(message.topic(), message.key());
        check(message.topic(), message.value());
        --left;
      }
    }
    FAULTS.forEach(System.out::println);
    System.exit(FAULTS.isEmpty() ? 0 : 1);
  }
}
