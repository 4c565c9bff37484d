import static org.junit.Assert.*;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.junit.Test;

/** The asynchronous client, which shares little code with the blocking one. */
public class AsyncTest extends Fixture {
  @Test
  public void throughZooKeeper() throws Exception {
    try (AsyncConnection async = ConnectionFactory.createAsyncConnection(conf).join()) {
      lifeOfATable(async);
    }
  }

  @Test
  public void throughTheRpcRegistry() throws Exception {
    try (AsyncConnection async = ConnectionFactory.createAsyncConnection(registry()).join()) {
      lifeOfATable(async);
    }
  }

  private void lifeOfATable(AsyncConnection async) throws Exception {
    AsyncAdmin admin = async.getAdmin();
    admin.createTable(descriptor(), Clients.keys("100", "200")).join();
    assertFails(TableExistsException.class, admin.createTable(descriptor()));
    assertEquals(3, admin.getRegions(name).join().size());
    try (AsyncBufferedMutator mutator = async.getBufferedMutator(name)) {
      List<CompletableFuture<Void>> writes = mutator.mutate(numbers(0, 300).stream().map(Fixture::put).toList());
      mutator.flush();
      writes.forEach(CompletableFuture::join);
    }

    AsyncTable<?> table = async.getTable(name);
    scans(table);
    singleRows(table);

    admin.flush(name).join();
    admin.addColumnFamily(name, Clients.versions("h", 2)).join();
    assertEquals(3, admin.getDescriptor(name).join().getColumnFamilyCount());
    admin.disableTable(name).join();
    admin.truncateTable(name, true).join();
    assertEquals(List.of(), table.scanAll(new Scan()).join());
    admin.disableTable(name).join();
    admin.deleteTable(name).join();
    assertFalse(admin.tableExists(name).join());
  }

  private static void scans(AsyncTable<?> table) {
    assertEquals(numbers(0, 300), Clients.rows(table.scanAll(new Scan().setCaching(11)).join()));
    List<String> backwards = new ArrayList<>(numbers(0, 300));
    Collections.reverse(backwards);
    assertEquals(backwards, Clients.rows(table.scanAll(new Scan().setReversed(true)).join()));
    List<Get> gets = backwards.stream().map(row -> new Get(Clients.bytes(row))).toList();
    assertEquals(backwards, Clients.rows(table.getAll(gets).join()));
  }

  private static void singleRows(AsyncTable<?> table) throws Exception {
    List<CompletableFuture<Long>> increments = numbers(0, 100).stream().map(i -> table.incrementColumnValue(ROW, G, Q, 1)).toList();
    assertEquals(100, increments.stream().map(CompletableFuture::join).distinct().count());
    assertTrue(table.checkAndMutate(CheckAndMutate.newBuilder(ROW).ifNotExists(F, Q).build(put("row"))).join().isSuccess());
    Result appended = table.mutateRow(RowMutations.of(List.of(new Delete(ROW).addFamily(G), new Append(ROW).addColumn(F, Q, V)))).join();
    assertEquals("vv", Clients.text(appended.value()));
    // Quick increments push a cell's timestamp past the clock.
    table.delete(new Delete(ROW, Long.MAX_VALUE - 1)).join();
    assertFalse(table.exists(new Get(ROW)).join());
  }

  private static void assertFails(Class<?> want, CompletableFuture<?> call) {
    assertEquals(want, assertThrows(CompletionException.class, call::join).getCause().getClass());
  }
}
