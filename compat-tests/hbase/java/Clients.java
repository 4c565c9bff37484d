import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/** Settings and shorthand that all the suites share. */
final class Clients {
  private Clients() {}

  /** What an application sets to find a cluster through ZooKeeper. */
  static Configuration quorum(String address) {
    Configuration conf = HBaseConfiguration.create();
    conf.set("hbase.zookeeper.quorum", address);
    return conf;
  }

  /** Takes \xNN escapes. */
  static byte[] bytes(String text) {
    return Bytes.toBytesBinary(text);
  }

  static String text(byte[] bytes) {
    return Bytes.toStringBinary(bytes);
  }

  static ColumnFamilyDescriptorBuilder family(String name) {
    return ColumnFamilyDescriptorBuilder.newBuilder(bytes(name));
  }

  static ColumnFamilyDescriptor versions(String family, int versions) {
    return family(family).setMaxVersions(versions).build();
  }

  static TableDescriptor schema(TableName name, ColumnFamilyDescriptor... families) {
    return TableDescriptorBuilder.newBuilder(name).setColumnFamilies(List.of(families)).build();
  }

  static byte[][] keys(String... keys) {
    return Arrays.stream(keys).map(Clients::bytes).toArray(byte[][]::new);
  }

  /** Prints row/family:qualifier@timestamp=value. */
  static String show(Cell cell) {
    return text(CellUtil.cloneRow(cell)) + "/" + text(CellUtil.cloneFamily(cell)) + ":"
        + text(CellUtil.cloneQualifier(cell)) + "@" + cell.getTimestamp() + "=" + text(CellUtil.cloneValue(cell));
  }

  static List<String> cells(Result result) {
    return result.isEmpty() ? List.of() : result.listCells().stream().map(Clients::show).toList();
  }

  static List<Result> scan(Table table, Scan scan) throws IOException {
    List<Result> results = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result result = scanner.next(); result != null; result = scanner.next()) {
        results.add(result);
      }
    }
    return results;
  }

  static List<String> rows(List<Result> results) {
    return results.stream().map(result -> text(result.getRow())).toList();
  }
}
