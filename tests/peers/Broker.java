import java.util.ArrayList;
import java.util.List;

/**
 * Kafka's own broker. Usage: Broker PROPERTIES [OPTION OF "kafka-storage format"...]
 *
 * <p>Formatting the storage here saves starting a second JVM.
 */
public final class Broker {
  public static void main(String[] arguments) {
    var format = new ArrayList<>(List.of("format", "--ignore-formatted", "--config"));
    format.addAll(List.of(arguments));
    int status = kafka.tools.StorageTool.execute(format.toArray(String[]::new), System.out);
    if (status != 0) System.exit(status);
    kafka.Kafka.main(new String[] {arguments[0]});
  }
}
