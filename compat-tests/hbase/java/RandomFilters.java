import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.filter.*;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter.RowRange;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;

/** Trees of HBase's stock filters, each with its full text, which Filter.toString does not give. */
final class RandomFilters {
  record Shown<T>(T value, String text) {
    @Override
    public String toString() {
      return text;
    }
  }

  private record Comparison(CompareOperator operator, Shown<ByteArrayComparable> operand) {
    @Override
    public String toString() {
      return operator + ", " + operand;
    }
  }

  enum Use { CONDITION, GET, SCAN, REVERSE_SCAN }

  private final Dice dice;
  private final Use use;

  RandomFilters(Dice dice, Use use) {
    this.dice = dice;
    this.use = use;
  }

  Shown<Filter> tree(int depth) {
    if (depth == 0 || dice.oneIn(3)) {
      // Some row filters crash HBase, and a write must not fail on one side only.
      return use != Use.CONDITION && dice.oneIn(3) ? ofRows() : dice.flip() ? ofColumns() : ofValues();
    }
    // These two do not tell the filter that they wrap that a scan is reversed.
    if (use != Use.REVERSE_SCAN && dice.oneIn(4)) {
      Shown<Filter> inner = tree(depth - 1);
      return shown(dice.flip() ? new SkipFilter(inner.value) : new WhileMatchFilter(inner.value), inner);
    }
    // In reverse, HBase loses cells under a one-of list whose members seek.
    FilterList.Operator operator = use == Use.REVERSE_SCAN ? FilterList.Operator.MUST_PASS_ALL : dice.pick(FilterList.Operator.values());
    List<Shown<Filter>> members = dice.oneIn(20) ? List.of() : dice.upTo(3, () -> tree(depth - 1));
    return shown(new FilterList(operator, members.stream().map(Shown::value).toList()), operator, members);
  }

  private Shown<Filter> ofRows() {
    byte[] key = dice.key();
    switch (dice.between(0, 6)) {
      case 0:
        // HBase reads past the end of a row key that is shorter than the prefix.
        byte[] prefix = Arrays.copyOf(key, Math.min(key.length, 3));
        return shown(new PrefixFilter(prefix), prefix);
      case 1:
        return shown(new InclusiveStopFilter(key), key);
      case 2:
        int rows = dice.between(0, 3);
        return shown(new PageFilter(rows), rows);
      case 3:
        float chance = dice.pick(-1f, 2f, 2f);
        return shown(new RandomRowFilter(chance), chance);
      case 4:
        return rowRanges();
      case 5:
        // In reverse, HBase's FuzzyRowFilter can loop for ever.
        return use == Use.REVERSE_SCAN ? rowRanges() : fuzzyRows();
      default:
        int offset = dice.between(0, 2);
        byte[] part = Arrays.copyOfRange(dice.row(), offset, 3);
        Comparison c = dice.oneIn(4)
            ? new Comparison(order(), shown(new BinaryComponentComparator(part, offset), part, offset))
            : comparison(dice::key);
        return shown(new RowFilter(c.operator, c.operand.value), c);
    }
  }

  private Shown<Filter> rowRanges() {
    List<String> texts = new ArrayList<>();
    List<RowRange> ranges = dice.upTo(3, () -> {
      byte[] start = dice.key();
      byte[] stop = dice.key();
      if (Bytes.compareTo(start, stop) >= 0) {
        // In reverse, HBase loses the ranges that lie below an endless one.
        stop = use == Use.REVERSE_SCAN ? Clients.bytes("t") : new byte[0];
      }
      boolean withStart = dice.flip();
      boolean withStop = dice.flip();
      texts.add((withStart ? "[" : "(") + Clients.text(start) + "," + Clients.text(stop) + (withStop ? "]" : ")"));
      return new RowRange(start, withStart, stop, withStop);
    });
    return shown(new MultiRowRangeFilter(ranges), texts);
  }

  private Shown<Filter> fuzzyRows() {
    List<String> texts = new ArrayList<>();
    List<Pair<byte[], byte[]>> patterns = dice.upTo(2, () -> {
      byte[] key = Arrays.copyOf(dice.row(), 3);
      byte[] mask = new byte[3];
      for (int i = 0; i < mask.length; i++) {
        if (dice.oneIn(3)) {
          key[i] = '?';
          mask[i] = 1;
        }
      }
      texts.add(Clients.text(key));
      return new Pair<>(key, mask);
    });
    return shown(new FuzzyRowFilter(patterns), texts);
  }

  private Shown<Filter> ofColumns() {
    byte[] qualifier = dice.qualifier();
    int limit = dice.between(0, 4);
    switch (dice.between(0, dice.selectsByTime ? 8 : 7)) {
      case 0:
        Comparison family = comparison(dice::family);
        return shown(new FamilyFilter(family.operator, family.operand.value), family);
      case 1:
        Comparison c = comparison(dice::qualifier);
        return shown(new QualifierFilter(c.operator, c.operand.value), c);
      case 2:
        return shown(new ColumnPrefixFilter(qualifier), qualifier);
      case 3:
        byte[][] prefixes = dice.upTo(3, dice::qualifier).stream().distinct().toArray(byte[][]::new);
        return shown(new MultipleColumnPrefixFilter(prefixes), (Object[]) prefixes);
      case 4:
        byte[] min = dice.oneIn(4) ? null : qualifier;
        byte[] max = dice.oneIn(4) ? null : dice.qualifier();
        boolean withMin = dice.flip();
        boolean withMax = dice.flip();
        return shown(new ColumnRangeFilter(min, withMin, max, withMax), min, withMin, max, withMax);
      case 5:
        // HBase documents this one as unfit for scans.
        return use == Use.GET ? shown(new ColumnCountGetFilter(limit), limit) : ofColumns();
      case 6:
        int offset = dice.between(0, 3);
        return dice.flip()
            ? shown(new ColumnPaginationFilter(limit, offset), limit, offset)
            : shown(new ColumnPaginationFilter(limit, qualifier), limit, qualifier);
      case 7:
        return shown(new FirstKeyOnlyFilter());
      default:
        List<Long> times = dice.upTo(6, dice::time);
        // If it may give hints, HBase seeks past delete markers and returns deleted cells.
        return shown(new TimestampsFilter(times, false), times);
    }
  }

  private Shown<Filter> ofValues() {
    byte[] family = dice.family();
    byte[] qualifier = dice.qualifier();
    long number = dice.between(-2, 2);
    Comparison any = comparison(dice::value);
    Comparison c = qualifier == Dice.COUNTER ? new Comparison(order(), shown(new LongComparator(number), number)) : any;
    boolean option = dice.flip();
    // DependentColumnFilter compares timestamps, and each server's clock gives different ones.
    switch (dice.between(dice.serverClock ? 1 : 0, 6)) {
      case 0:
        return dice.flip()
            ? shown(new DependentColumnFilter(family, qualifier, option), family, qualifier, option)
            : shown(new DependentColumnFilter(family, qualifier, option, c.operator, c.operand.value), family, qualifier, option, c);
      case 1:
        return shown(new KeyOnlyFilter(option), option);
      case 2:
        return shown(new ColumnValueFilter(family, qualifier, c.operator, c.operand.value), family, qualifier, c);
      case 3, 4:
        return shown(new ValueFilter(any.operator, any.operand.value), any);
      default:
        SingleColumnValueFilter filter = dice.oneIn(3)
            ? new SingleColumnValueExcludeFilter(family, qualifier, c.operator, c.operand.value)
            : new SingleColumnValueFilter(family, qualifier, c.operator, c.operand.value);
        filter.setFilterIfMissing(option);
        filter.setLatestVersionOnly(dice.flip());
        return shown(filter, family, qualifier, c, "ifMissing=" + option, "latestOnly=" + filter.getLatestVersionOnly());
    }
  }

  CompareOperator order() {
    return CompareOperator.values()[dice.between(0, CompareOperator.NO_OP.ordinal() - 1)];
  }

  private Comparison comparison(Supplier<byte[]> operands) {
    byte[] operand = operands.get();
    CompareOperator equality = dice.pick(CompareOperator.EQUAL, CompareOperator.NOT_EQUAL);
    switch (dice.between(0, 9)) {
      case 0:
        String part = dice.pick("", "X", "y", "1", "Q");
        return new Comparison(equality, shown(new SubstringComparator(part), part));
      case 1:
        String pattern = dice.pick("^x", "y$", "[pr].", "^$", "1|q", "\\d{2}", "^.$");
        int flags = dice.pick(Pattern.DOTALL, Pattern.CASE_INSENSITIVE);
        return new Comparison(equality, shown(new RegexStringComparator(pattern, flags), pattern, flags));
      case 2:
        BitComparator.BitwiseOp op = dice.pick(BitComparator.BitwiseOp.values());
        return new Comparison(equality, shown(new BitComparator(operand, op), operand, op));
      case 3:
        return new Comparison(equality, shown(new NullComparator()));
      case 4, 5:
        return new Comparison(order(), shown(new BinaryPrefixComparator(operand), operand));
      default:
        return new Comparison(order(), shown(new BinaryComparator(operand), operand));
    }
  }

  /** Prints the value as a call of its constructor. */
  static <T> Shown<T> shown(T value, Object... arguments) {
    return new Shown<>(value, call(value.getClass().getSimpleName(), arguments));
  }

  static String call(String name, Object... arguments) {
    return Arrays.stream(arguments)
        .map(argument -> argument instanceof byte[] bytes ? "'" + Clients.text(bytes) + "'" : String.valueOf(argument))
        .collect(Collectors.joining(", ", name + "(", ")"));
  }
}
