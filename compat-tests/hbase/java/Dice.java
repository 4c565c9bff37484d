import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.util.Bytes;

/** Random names and values, from sets small enough that operations keep meeting each other's cells. */
final class Dice {
  /** A family that never hides a version. */
  static final byte[] DEEP = Clients.bytes("a");
  /** The qualifier whose values are always eight bytes. */
  static final byte[] COUNTER = Clients.bytes("n");
  static final byte[][] SPLITS = Clients.keys("r11", "r2");

  private static final byte[][] FAMILIES = Clients.keys("a", "b", "c");
  private static final byte[][] ROWS = Clients.keys("r00", "r01", "r01\\x00", "r10", "r11", "r12", "r20", "r2\\xFF");
  private static final byte[][] BETWEEN_ROWS = Clients.keys("a", "r", "r0", "r02", "r1", "r110", "r2", "s");
  // None is empty: a filter's seek from such a cell makes HBase miss its family's delete markers.
  private static final byte[][] QUALIFIERS = Clients.keys("\\x00", "p", "pq", "q", "\\xFF");
  private static final byte[][] VALUES = Clients.keys("", "x", "xy", "Xy", "y", "z\\x00", "\\xFE");

  private final Random random;
  /** No timestamp that a request has carried is later than this. */
  int clock = 1;

  /** The servers choose all timestamps, as they must for increments and appends. */
  final boolean serverClock;
  /**
   * Reads select by time, and no family limits its versions. With both, HBase's answers depend on
   * when it last flushed.
   */
  final boolean selectsByTime;

  Dice(long seed) {
    random = new Random(seed);
    serverClock = seed % 4 == 0;
    selectsByTime = seed % 2 == 1;
  }

  TableDescriptor schema(TableName name) {
    return Clients.schema(name, Clients.versions("a", 1000),
        Clients.versions("b", selectsByTime ? 1000 : 2), Clients.versions("c", selectsByTime ? 1000 : 1));
  }

  /** Both ends are included. */
  int between(int low, int high) {
    return low + random.nextInt(high - low + 1);
  }

  boolean oneIn(int n) {
    return random.nextInt(n) == 0;
  }

  boolean flip() {
    return oneIn(2);
  }

  @SafeVarargs
  final <T> T pick(T... choices) {
    return choices[random.nextInt(choices.length)];
  }

  <T> List<T> upTo(int most, Supplier<T> item) {
    List<T> items = new ArrayList<>();
    for (int n = between(1, most); n > 0; n--) {
      items.add(item.get());
    }
    return items;
  }

  byte[] row() {
    return pick(ROWS);
  }

  byte[] key() {
    return flip() ? row() : pick(BETWEEN_ROWS);
  }

  byte[] family() {
    return pick(FAMILIES);
  }

  byte[] plainQualifier() {
    return pick(QUALIFIERS);
  }

  byte[] qualifier() {
    return oneIn(6) ? COUNTER : plainQualifier();
  }

  byte[] value() {
    return pick(VALUES);
  }

  byte[] valueFor(byte[] qualifier) {
    return qualifier == COUNTER ? Bytes.toBytes((long) between(-2, 2)) : value();
  }

  long time() {
    return between(0, clock + 1);
  }
}
