import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;

/**
 * Sends the same random operations to two servers and reports the answers that differ.
 *
 * <p>Arguments: HBase's quorum, Tepui's quorum, the first seed and the number of seeds.
 */
public final class Differential {
  private static final int ROUNDS = 8;
  private static final int WRITES_PER_ROUND = 40;
  private static final int READS_PER_ROUND = 150;
  private static final int DIFFERENCES_SHOWN = 12;

  private record Difference(long seed, String request, String want, String got, String stored) {}

  private final Connection hbase;
  private final Connection tepui;
  private final List<Difference> differences = new ArrayList<>();
  private int operations;
  private int answersWithCells;
  private int crashes;

  private Differential(Connection hbase, Connection tepui) {
    this.hbase = hbase;
    this.tepui = tepui;
  }

  public static void main(String[] args) throws Exception {
    try (Connection hbase = connectToHBase(args[0]); Connection tepui = ConnectionFactory.createConnection(Clients.quorum(args[1]))) {
      Differential test = new Differential(hbase, tepui);
      long first = Long.parseLong(args[2]);
      for (long seed = first; seed < first + Long.parseLong(args[3]); seed++) {
        test.run(seed);
      }
      test.report();
    }
  }

  private static Connection connectToHBase(String quorum) throws IOException {
    Configuration conf = Clients.quorum(quorum);
    // A request that crashes HBase does so every time.
    conf.setInt("hbase.client.retries.number", 3);
    conf.setInt("hbase.client.pause", 5);
    return ConnectionFactory.createConnection(conf);
  }

  private void run(long seed) throws IOException {
    TableName name = TableName.valueOf("seed" + seed + "_" + System.nanoTime());
    Dice dice = new Dice(seed);
    for (Connection connection : List.of(hbase, tepui)) {
      try (Admin admin = connection.getAdmin()) {
        admin.createTable(dice.schema(name), Dice.SPLITS);
      }
    }
    RandomWrites writes = new RandomWrites(dice);
    RandomReads reads = new RandomReads(dice);
    try (Table want = hbase.getTable(name); Table got = tepui.getTable(name); Admin admin = tepui.getAdmin()) {
      for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < WRITES_PER_ROUND; i++) {
          Operation write = writes.next();
          String before = write.stored(want);
          // Once the tables differ, every later answer would.
          if (!compare(seed, write, want, got, before) || !compare(seed, write.readBack(), want, got, before)) {
            return;
          }
        }
        if (dice.oneIn(3)) {
          admin.flush(name);
        }
        for (int i = 0; i < READS_PER_ROUND; i++) {
          compare(seed, reads.next(), want, got, null);
        }
      }
    }
  }

  private boolean compare(long seed, Operation operation, Table hbaseTable, Table tepuiTable, String before)
      throws IOException {
    String want = operation.answer(hbaseTable);
    String got = operation.answer(tepuiTable);
    operations++;
    if (want.contains("@")) {
      answersWithCells++;
    }
    if (want.equals(Operation.CRASH)) {
      crashes++;
      return true;
    }
    if (want.equals(got)) {
      return true;
    }
    String stored = before != null ? before : operation.stored(hbaseTable);
    differences.add(new Difference(seed, operation.request(), want, got, stored));
    return false;
  }

  private void report() {
    // The shortest requests are the nearest thing to minimal cases.
    System.out.print(differences.stream()
        .sorted(Comparator.comparingInt(difference -> difference.request.length()))
        .limit(DIFFERENCES_SHOWN)
        .map(d -> "seed %d: %s\n  HBase:  %s\n  Tepui:  %s\n  stored: %s\n".formatted(d.seed, d.request, d.want, d.got, d.stored))
        .collect(Collectors.joining()));
    System.out.printf("%d operations, %d answers with cells, %d that HBase crashed on, %d differences%n",
        operations, answersWithCells, crashes, differences.size());
    if (!differences.isEmpty() || answersWithCells < operations / 4 || crashes > operations / 100) {
      System.exit(1);
    }
  }
}
