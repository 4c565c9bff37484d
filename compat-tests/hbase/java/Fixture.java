import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.junit.Before;

/** A connection to the quorum that the property of that name gives, and a new table name for each test. */
public abstract class Fixture {
  static final byte[] F = Clients.bytes("f");
  static final byte[] G = Clients.bytes("g");
  static final byte[] Q = Clients.bytes("q");
  static final byte[] V = Clients.bytes("v");
  static final byte[] ROW = Clients.bytes("row");

  static final Configuration conf = Clients.quorum(System.getProperty("quorum"));
  static final Connection connection;
  static final Admin admin;

  static {
    try {
      connection = ConnectionFactory.createConnection(conf);
      admin = connection.getAdmin();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  TableName name;

  @Before
  public void chooseName() {
    name = TableName.valueOf("t" + Long.toString(System.nanoTime(), 36));
  }

  /** Family f keeps three versions, and g one. */
  TableDescriptor descriptor() {
    return Clients.schema(name, Clients.versions("f", 3), Clients.versions("g", 1));
  }

  Table create(String... splits) throws IOException {
    admin.createTable(descriptor(), splits.length == 0 ? null : Clients.keys(splits));
    return connection.getTable(name);
  }

  /** Creates three regions that hold the rows 000 to 299. */
  Table createFilled() throws IOException {
    Table table = create("100", "200");
    table.put(numbers(0, 300).stream().map(Fixture::put).toList());
    return table;
  }

  static List<String> numbers(int from, int to) {
    return IntStream.range(from, to).mapToObj("%03d"::formatted).toList();
  }

  static Put put(String row) {
    return new Put(Clients.bytes(row)).addColumn(F, Q, 1, V);
  }

  /** Has no quorum, so that only the RPC registry can find the cluster. */
  static Configuration registry() throws IOException {
    Configuration registry = HBaseConfiguration.create();
    registry.set("hbase.zookeeper.quorum", "");
    registry.set("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry");
    registry.set("hbase.client.bootstrap.servers", admin.getRegionServers().iterator().next().getAddress().toString());
    return registry;
  }

  /** Waits for something that HBase's API only promises to start. */
  static void eventually(Callable<Boolean> done) throws Exception {
    for (int tries = 0; !done.call(); tries++) {
      if (tries == 1200) {
        throw new AssertionError("gave up waiting");
      }
      Thread.sleep(50);
    }
  }
}
