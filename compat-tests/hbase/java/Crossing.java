import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;

/**
 * HBase's half of a test that shares tables with the Bigtable API: at the quorum args[0], it prints
 * the cells of the table "from-bigtable" and writes them to a new table, "from-hbase".
 */
public final class Crossing {
  public static void main(String[] args) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(Clients.quorum(args[0]))) {
      Table source = connection.getTable(TableName.valueOf("from-bigtable"));
      TableName copy = TableName.valueOf("from-hbase");
      connection.getAdmin().createTable(TableDescriptorBuilder.copy(copy, source.getDescriptor()));
      for (Result row : Clients.scan(source, new Scan().readAllVersions())) {
        Clients.cells(row).forEach(System.out::println);
        Put put = new Put(row.getRow());
        for (Cell cell : row.rawCells()) {
          put.add(cell);
        }
        connection.getTable(copy).put(put);
      }
    }
  }
}
