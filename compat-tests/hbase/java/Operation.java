import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.client.*;

/** A request that can be sent to either server, and the rows that it concerns: none means all. */
record Operation(String request, List<byte[]> rows, Call call) {
  interface Call {
    Object send(Table table) throws IOException, InterruptedException;
  }

  /** Timestamps that a server chose, which the two cannot agree on. */
  private static final Pattern SERVER_TIME = Pattern.compile("@\\d{13}=");

  private static final Pattern JAVA_BUG = Pattern.compile("(IndexOutOfBounds|NullPointer)Exception");

  /** The answer of a server whose own code threw. */
  static final String CRASH = "crash";

  String answer(Table table) {
    try {
      return SERVER_TIME.matcher(show(call.send(table))).replaceAll("@now=");
    } catch (IOException | InterruptedException e) {
      return show(e);
    }
  }

  /** Reads everything in the rows. */
  Operation readBack() {
    return new Operation("the rows after " + request, rows, table -> {
      if (rows.isEmpty()) {
        return Clients.scan(table, new Scan().readAllVersions());
      }
      List<Result> results = new ArrayList<>();
      for (byte[] row : rows) {
        results.add(table.get(new Get(row).readAllVersions()));
      }
      return results;
    });
  }

  String stored(Table table) {
    return readBack().answer(table);
  }

  private static String show(Object answer) {
    if (answer instanceof Result result) {
      return result.getExists() != null ? "exists=" + result.getExists() : Clients.cells(result).toString();
    }
    if (answer instanceof CheckAndMutateResult checked) {
      return checked.isSuccess() + " " + show(checked.getResult());
    }
    if (answer instanceof List<?> list) {
      return list.stream().map(Operation::show).toList().toString();
    }
    if (answer instanceof RetriesExhaustedWithDetailsException failures) {
      return show(failures.getCauses());
    }
    if (answer instanceof Throwable failure && JAVA_BUG.matcher(failure.toString()).find()) {
      return CRASH;
    }
    return answer instanceof Throwable failure ? failure.getClass().getSimpleName() : String.valueOf(answer);
  }
}
