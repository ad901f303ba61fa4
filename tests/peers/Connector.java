import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Debezium's own connector, once for each file. Usage: Connector BROKERS PROPERTIES...
 *
 * <p>It sends each record as Kafka Connect does with its JSON converter, and twice: with schemas to
 * the record's topic, and without them to a topic that has "plain-" before that name.
 */
public final class Connector {
  private final KafkaProducer<byte[], byte[]> producer;
  private final JsonConverter withSchemas = converter(true);
  private final JsonConverter plain = converter(false);

  private Connector(String brokers) {
    var bytes = new ByteArraySerializer();
    producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", brokers, "retry.backoff.ms", 10), bytes, bytes);
  }

  private static JsonConverter converter(boolean schemas) {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", schemas), false);
    return converter;
  }

  private void send(String topic, JsonConverter json, SourceRecord record) {
    var message =
        new ProducerRecord<>(
            topic,
            json.fromConnectData(topic, record.keySchema(), record.key()),
            json.fromConnectData(topic, record.valueSchema(), record.value()));
    for (var header : record.headers()) {
      message
          .headers()
          .add(header.key(), json.fromConnectData(topic, header.schema(), header.value()));
    }
    producer.send(message, (sent, failure) -> failIf(failure));
  }

  private void deliver(
      List<ChangeEvent<SourceRecord, SourceRecord>> events,
      DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer)
      throws InterruptedException {
    for (var event : events) {
      SourceRecord record = event.value();
      send("plain-" + record.topic(), plain, record);
      send(record.topic(), withSchemas, record);
      committer.markProcessed(event);
    }
    producer.flush();
    committer.markBatchFinished();
  }

  private static void failIf(Throwable failure) {
    if (failure == null) return;
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  public static void main(String[] arguments) throws IOException {
    for (String file : List.of(arguments).subList(1, arguments.length)) {
      var settings = new Properties();
      settings.load(Files.newBufferedReader(Path.of(file)));
      DebeziumEngine.ChangeConsumer<ChangeEvent<SourceRecord, SourceRecord>> consumer =
          new Connector(arguments[0])::deliver;
      new Thread(
              DebeziumEngine.create(Connect.class)
                  .using(settings)
                  .using((succeeded, message, failure) -> failIf(failure))
                  .notifying(consumer)
                  .build())
          .start();
    }
  }
}
