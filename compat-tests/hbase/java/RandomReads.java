import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.Filter;

/** Gets and scans with random selections, limits and filters. */
final class RandomReads {
  private final Dice dice;
  private StringBuilder text;

  RandomReads(Dice dice) {
    this.dice = dice;
  }

  Operation next() throws IOException {
    text = new StringBuilder();
    RandomFilters.Use use = dice.pick(RandomFilters.Use.GET, RandomFilters.Use.SCAN, RandomFilters.Use.REVERSE_SCAN);
    Get get = get(new RandomFilters(dice, use));
    return use == RandomFilters.Use.GET ? send(get) : scanLike(get, use == RandomFilters.Use.REVERSE_SCAN);
  }

  /** Adds a setting to the request's text, and returns its first argument. */
  private <T> T note(String setting, T first, Object... rest) {
    text.append(' ').append(RandomFilters.call(setting, first));
    if (rest.length > 0) {
      text.append(RandomFilters.call("", rest));
    }
    return first;
  }

  private Get get(RandomFilters filters) throws IOException {
    Get get = new Get(dice.row());
    for (int n = dice.flip() ? 0 : dice.between(1, 4); n > 0; n--) {
      if (dice.oneIn(3)) {
        get.addFamily(note("family", dice.family()));
      } else {
        byte[] qualifier = dice.qualifier();
        get.addColumn(note("column", dice.family(), qualifier), qualifier);
      }
    }
    if (dice.flip()) {
      get.readVersions(note("versions", dice.pick(2, 3, 1000)));
    }
    long from = dice.time();
    long to = from + dice.time();
    if (dice.selectsByTime && dice.oneIn(4)) {
      get.setTimeRange(note("times", from, to), to);
    } else if (dice.selectsByTime && dice.oneIn(6)) {
      get.setColumnFamilyTimeRange(note("familyTimes", dice.family(), from, to), from, to);
    }
    if (dice.oneIn(12)) {
      get.setMaxResultsPerColumnFamily(note("storeLimit", dice.between(1, 3)));
    }
    if (dice.oneIn(12)) {
      get.setRowOffsetPerColumnFamily(note("storeOffset", dice.between(1, 2)));
    }
    if (!dice.oneIn(6)) {
      get.setFilter(note("filter", filters.tree(dice.between(0, 3))).value());
    }
    return get;
  }

  private Operation send(Get get) {
    if (dice.oneIn(8)) {
      get.setCheckExistenceOnly(note("existenceOnly", true));
    }
    return new Operation(RandomFilters.call("get", get.getRow()) + text, List.of(get.getRow()), table -> table.get(get));
  }

  private Operation scanLike(Get get, boolean reversed) throws IOException {
    Scan scan = new Scan().setFamilyMap(get.getFamilyMap()).readVersions(get.getMaxVersions())
        .setTimeRange(get.getTimeRange().getMin(), get.getTimeRange().getMax())
        .setMaxResultsPerColumnFamily(get.getMaxResultsPerColumnFamily())
        .setRowOffsetPerColumnFamily(get.getRowOffsetPerColumnFamily());
    get.getColumnFamilyTimeRange().forEach((family, times) -> scan.setColumnFamilyTimeRange(family, times.getMin(), times.getMax()));
    Filter filter = get.getFilter();
    scan.setFilter(filter);
    if (reversed) {
      // HBase cannot load families on demand in reverse.
      scan.setReversed(note("reversed", true)).setLoadColumnFamiliesOnDemand(false);
    }
    if (dice.oneIn(3)) {
      boolean included = dice.flip();
      scan.withStartRow(note("start", dice.key(), included), included);
    }
    if (dice.oneIn(3)) {
      boolean included = dice.flip();
      scan.withStopRow(note("stop", dice.key(), included), included);
    }
    if (dice.oneIn(6)) {
      scan.setLimit(note("limit", dice.between(1, 4)));
    }
    if (dice.oneIn(4)) {
      scan.setCaching(note("caching", dice.between(1, 3)));
    }
    // With both a limit and batches, HBase miscounts rows.
    if (dice.oneIn(6) && scan.getLimit() < 0 && (filter == null || !filter.hasFilterRow())) {
      scan.setBatch(note("batch", dice.between(1, 4)));
    }
    if (dice.oneIn(8)) {
      scan.setMaxResultSize(note("maxResultSize", 1));
    }
    // A scanner changes the Scan that it is given.
    return new Operation("scan" + text, List.of(), table -> Clients.scan(table, new Scan(scan)));
  }
}
