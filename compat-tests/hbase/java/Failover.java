import static org.junit.Assert.assertEquals;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Scans and increments the table "failover" at the quorum args[0] while its caller disturbs it.
 *
 * <p>One scan stops now and then, prints the key of a counter a little ahead of it, and goes on once
 * it has read a line. Meanwhile other threads scan in both directions and increment without pause.
 */
public final class Failover {
  private static final TableName NAME = TableName.valueOf("failover");
  private static final byte[] DATA = Clients.bytes("data");
  private static final byte[] COUNT = Clients.bytes("count");
  private static final int COLUMNS = 3;
  private static final int ROWS_PER_COUNTER = 100;
  private static final List<String> ROWS = IntStream.range(0, 600).mapToObj("%03d"::formatted).toList();

  private static volatile boolean done;

  public static void main(String[] args) throws Exception {
    Configuration conf = Clients.quorum(args[0]);
    conf.setInt("hbase.client.retries.number", 100);
    conf.setInt("hbase.client.pause", 10);
    ExecutorService pool = Executors.newCachedThreadPool(task -> {
      Thread thread = new Thread(task);
      thread.setDaemon(true);
      return thread;
    });
    try (Connection connection = ConnectionFactory.createConnection(conf)) {
      connection.getAdmin().createTable(Clients.schema(NAME, Clients.versions("data", 1), Clients.versions("count", 1)));
      connection.getTable(NAME).put(ROWS.stream().map(Failover::fill).toList());

      List<String> counters = IntStream.range(0, ROWS.size()).filter(i -> i % ROWS_PER_COUNTER == 50).mapToObj(ROWS::get).toList();
      List<Future<Long>> workers = new ArrayList<>();
      for (String counter : counters) {
        workers.add(pool.submit(() -> increment(connection.getTable(NAME), List.of(counter), "single")));
      }
      workers.add(pool.submit(() -> increment(connection.getTable(NAME), counters, "batch")));
      workers.add(pool.submit(() -> keepScanning(connection.getTable(NAME), false)));
      workers.add(pool.submit(() -> keepScanning(connection.getTable(NAME), true)));

      scanAndPause(connection.getTable(NAME));
      done = true;
      for (Future<Long> worker : workers) {
        System.err.println("a worker finished " + worker.get() + " rounds");
      }
    }
  }

  private static Put fill(String row) {
    Put put = new Put(Clients.bytes(row));
    for (int column = 0; column < COLUMNS; column++) {
      put.addColumn(DATA, Bytes.toBytes(column), put.getRow());
    }
    return put;
  }

  /** Each counter has one writer, so every answer must be the last one plus one. */
  private static long increment(Table table, List<String> rows, String column) throws Exception {
    long count = 0;
    // The last round starts after the last disturbance.
    for (boolean last = false; !last; Thread.sleep(2)) {
      last = done;
      count++;
      List<Increment> increments = rows.stream().map(row -> new Increment(Clients.bytes(row)).addColumn(COUNT, Clients.bytes(column), 1)).toList();
      Object[] results = new Object[rows.size()];
      if (rows.size() == 1) {
        results[0] = table.increment(increments.get(0));
      } else {
        table.batch(increments, results);
      }
      for (int i = 0; i < results.length; i++) {
        assertEquals(column + " counter in row " + rows.get(i), count, Bytes.toLong(((Result) results[i]).value()));
      }
    }
    return count;
  }

  private static long keepScanning(Table table, boolean reversed) throws Exception {
    long scans = 0;
    do {
      List<Result> results = Clients.scan(table, new Scan().addFamily(DATA).setReversed(reversed).setCaching(25));
      assertEquals("rows in a scan", ROWS.size(), results.size());
      for (int i = 0; i < results.size(); i++) {
        check(results.get(i), reversed ? ROWS.size() - 1 - i : i);
      }
      scans++;
    } while (!done);
    return scans;
  }

  private static void scanAndPause(Table table) throws Exception {
    BufferedReader caller = new BufferedReader(new InputStreamReader(System.in));
    // Such small replies leave the scanner in the middle of a row at times.
    try (ResultScanner scanner = table.getScanner(new Scan().addFamily(DATA).setMaxResultSize(150))) {
      for (int i = 0; i < ROWS.size(); i++) {
        check(scanner.next(), i);
        if (i % ROWS_PER_COUNTER == 40) {
          System.out.println(ROWS.get(i + 10));
          caller.readLine();
        }
      }
      assertEquals(null, scanner.next());
    }
  }

  private static void check(Result result, int index) {
    assertEquals(ROWS.get(index), result == null ? null : Clients.text(result.getRow()));
    assertEquals("cells in row " + ROWS.get(index), COLUMNS, result.size());
  }
}
