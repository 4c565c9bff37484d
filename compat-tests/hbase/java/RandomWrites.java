import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.io.TimeRange;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Mutations, conditions and batches. They keep clear of the two places where Tepui differs on
 * purpose: no put is as old as an earlier delete in its row, and no delete uncovers a version that
 * its family's limit had hidden.
 *
 * <p>Timestamps either all come with the requests or are all left to the servers. Increments and
 * appends need the latter.
 */
final class RandomWrites {
  private final Dice dice;
  private final RandomFilters filters;
  private final Map<byte[], Integer> lastDelete = new TreeMap<>(Bytes.BYTES_COMPARATOR);
  private StringBuilder text;

  RandomWrites(Dice dice) {
    this.dice = dice;
    this.filters = new RandomFilters(dice, RandomFilters.Use.CONDITION);
  }

  Operation next() throws IOException {
    text = new StringBuilder();
    dice.clock++;
    List<byte[]> rows = dice.oneIn(5) ? dice.upTo(4, dice::row).stream().distinct().toList() : List.of(dice.row());
    List<Row> actions = new ArrayList<>();
    for (byte[] row : rows) {
      note("row", row);
      actions.add(dice.oneIn(4) ? conditional(row) : dice.oneIn(6) ? transaction(row) : mutation(row));
    }
    return new Operation((rows.size() > 1 ? "batch" : "write") + text, rows, table -> {
      if (dice.serverClock) {
        // Writes in one millisecond would share a timestamp on one server and not on the other.
        Thread.sleep(2);
      }
      return actions.size() > 1 ? batch(table, actions) : send(table, actions.get(0));
    });
  }

  private static Object batch(Table table, List<Row> actions) throws IOException, InterruptedException {
    Object[] results = new Object[actions.size()];
    try {
      table.batch(actions, results);
    } catch (RetriesExhaustedWithDetailsException e) {
      // Each failure is in results.
    }
    return Arrays.asList(results);
  }

  private static Object send(Table table, Row action) throws IOException {
    if (action instanceof CheckAndMutate conditional) {
      return table.checkAndMutate(conditional);
    } else if (action instanceof RowMutations transaction) {
      return table.mutateRow(transaction);
    } else if (action instanceof Increment increment) {
      return table.increment(increment);
    } else if (action instanceof Append append) {
      return table.append(append);
    } else if (action instanceof Put put) {
      table.put(put);
    } else {
      table.delete((Delete) action);
    }
    return "done";
  }

  private void note(String name, Object... arguments) {
    text.append(' ').append(RandomFilters.call(name, arguments));
  }

  private CheckAndMutate conditional(byte[] row) throws IOException {
    CheckAndMutate.Builder builder = CheckAndMutate.newBuilder(row);
    if (dice.oneIn(3)) {
      RandomFilters.Shown<Filter> filter = filters.tree(1);
      note("if", filter);
      builder.ifMatches(filter.value());
    } else {
      byte[] family = dice.family();
      byte[] qualifier = dice.qualifier();
      CompareOperator operator = filters.order();
      byte[] value = dice.valueFor(qualifier);
      note("if", family, qualifier, operator, value);
      builder.ifMatches(family, qualifier, operator, value);
    }
    if (dice.selectsByTime && dice.oneIn(3)) {
      long end = dice.time();
      note("before", end);
      builder.timeRange(TimeRange.until(end));
    }
    if (dice.oneIn(4)) {
      return builder.build(transaction(row));
    }
    Mutation mutation = mutation(row);
    return mutation instanceof Put put ? builder.build(put)
        : mutation instanceof Delete delete ? builder.build(delete)
        : mutation instanceof Append append ? builder.build(append)
        : builder.build((Increment) mutation);
  }

  private RowMutations transaction(byte[] row) throws IOException {
    note("transaction");
    if (dice.serverClock) {
      // HBase answers in the order of the actions, and Tepui in the order of the cells.
      return RowMutations.of(List.of(increment(row, Dice.DEEP, Dice.COUNTER), append(row, Clients.bytes("c"))));
    }
    Delete delete = delete(row);
    dice.clock++;
    return RowMutations.of(List.of(delete, put(row)));
  }

  private Mutation mutation(byte[] row) {
    if (dice.serverClock && dice.flip()) {
      // Incrementing any column but the counter mostly fails, on a value of the wrong width.
      return dice.flip() ? increment(row, dice.family(), dice.flip() ? Dice.COUNTER : dice.qualifier()) : append(row, dice.family());
    }
    return dice.oneIn(4) ? delete(row) : put(row);
  }

  private Put put(byte[] row) {
    Put put = new Put(row);
    for (int n = dice.between(1, 5); n > 0; n--) {
      byte[] family = dice.family();
      byte[] qualifier = dice.qualifier();
      int oldest = Math.max(lastDelete.getOrDefault(row, -1) + 1, dice.flip() ? dice.clock : 0);
      long time = dice.serverClock ? HConstants.LATEST_TIMESTAMP : dice.between(oldest, dice.clock);
      byte[] value = dice.valueFor(qualifier);
      if (!put.has(family, qualifier, time)) {
        note("put", family, qualifier, time, value);
        put.addColumn(family, qualifier, time, value);
      }
    }
    return put;
  }

  private Delete delete(byte[] row) {
    long time = dice.serverClock ? HConstants.LATEST_TIMESTAMP : dice.time() % dice.clock;
    lastDelete.put(row, dice.clock - 1);
    if (dice.oneIn(10)) {
      note("deleteRow", time);
      return new Delete(row, time);
    }
    byte[] family = dice.family();
    byte[] qualifier = dice.qualifier();
    switch (dice.between(0, dice.serverClock ? 2 : 4)) {
      case 0:
        note("deleteFamily", family, time);
        return new Delete(row).addFamily(family, time);
      case 1:
        note("deleteColumn", family, qualifier, time);
        return new Delete(row).addColumns(family, qualifier, time);
      case 2:
        note("deleteNewest", Dice.DEEP, qualifier);
        return new Delete(row).addColumn(Dice.DEEP, qualifier);
      case 3:
        note("deleteVersion", Dice.DEEP, qualifier, time);
        return new Delete(row).addColumn(Dice.DEEP, qualifier, time);
      default:
        note("deleteFamilyVersion", Dice.DEEP, time);
        return new Delete(row).addFamilyVersion(Dice.DEEP, time);
    }
  }

  private Increment increment(byte[] row, byte[] family, byte[] qualifier) {
    long amount = dice.pick(0L, 1L, -3L, Long.MAX_VALUE);
    note("increment", family, qualifier, amount);
    return new Increment(row).addColumn(family, qualifier, amount);
  }

  private Append append(byte[] row, byte[] family) {
    byte[] qualifier = dice.plainQualifier();
    byte[] value = dice.value();
    note("append", family, qualifier, value);
    return new Append(row).addColumn(family, qualifier, value);
  }
}
