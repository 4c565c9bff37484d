package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tepuidb/tepui/server/control"
)

const (
	aboutTable = "TABLE is a full resource name, an id that only one table has, or METADATA."
	aboutKey   = `In KEY, \xNN is any byte and \\ is a backslash.`
)

func runTable(ctx context.Context, args []string) error {
	whole := func(name, summary, about string, do func(*control.Client, context.Context, string) error) command {
		return command{name, summary, action("table "+name, "TABLE", about+"\n"+aboutTable, do)}
	}
	return dispatch(ctx, "tepui table", aboutTable, []command{
		{"show", "list locality groups, quotas, tablets and files", runTableShow},
		{"group", "create or change a locality group, and put families in it", runTableGroup},
		{"quota", "cap what a table or a family may store", runTableQuota},
		whole("flush", "write memtables to SSTables", "Writes the table's memtables to SSTables.", (*control.Client).Flush),
		whole("compact", "rewrite a table without its deleted data",
			"Gives every tablet a major compaction, and deletes the old files.", (*control.Client).Compact),
		keyCommand("split", "", "split a tablet at a key", "Makes KEY the start of a tablet. No automatic merge undoes that.",
			func(ctx context.Context, client *control.Client, operands []string, key control.Key) error {
				return client.Split(ctx, operands[0], key)
			}),
		keyCommand("merge", "", "merge the two tablets that meet at a key", "Joins the tablet that starts at KEY to the one before it.",
			func(ctx context.Context, client *control.Client, operands []string, key control.Key) error {
				return client.Merge(ctx, operands[0], key)
			}),
		keyCommand("move", " NODE", "move a tablet to a node", "Moves the tablet that holds KEY to the node with the id or address NODE.",
			func(ctx context.Context, client *control.Client, operands []string, key control.Key) error {
				return client.Move(ctx, operands[0], key, operands[2])
			}),
	}, args)
}

// keyCommand is a command whose operands start with TABLE and KEY.
func keyCommand(name, moreOperands, summary, about string, do func(context.Context, *control.Client, []string, control.Key) error) command {
	return command{name, summary, func(ctx context.Context, args []string) error {
		f := newOperatorFlags("table "+name, "TABLE KEY"+moreOperands, about+"\n"+aboutTable+"\n"+aboutKey)
		return f.call(ctx, args, func(ctx context.Context, client *control.Client, operands []string) error {
			key, err := control.ParseKey(operands[1])
			if err != nil {
				return usageError{err}
			}
			return do(ctx, client, operands, key)
		})
	}}
}

func runTableShow(ctx context.Context, args []string) error {
	f := newOperatorFlags("table show", "TABLE", "Lists the table's locality groups, its sizes and quotas, its tablets and their files.\n"+aboutTable)
	asJSON := f.Bool("json", false, "print JSON")
	return f.call(ctx, args, func(ctx context.Context, client *control.Client, operands []string) error {
		table, err := client.Show(ctx, operands[0])
		if err != nil {
			return err
		}
		return show(table, *asJSON, describeTable)
	})
}

func describeTable(out io.Writer, table *control.Table) {
	fmt.Fprintf(out, "%s (id %d)\n\nGROUP\tCOMPRESSION\tBLOCK\tBLOOM\tIN-MEMORY\tFAMILIES\n", table.Name, table.ID)
	for _, g := range table.Groups {
		block := "default"
		if g.BlockBytes != 0 {
			block = bytesText(int64(g.BlockBytes))
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%t\t%s\n", g.Name, g.Compression, block, g.Bloom, g.InMemory, cmp.Or(strings.Join(g.Families, ","), "-"))
	}
	fmt.Fprintln(out, "\nFAMILY\tSTORED\tQUOTA")
	for _, u := range table.Usage {
		quota := "-"
		if u.QuotaBytes != 0 {
			if quota = bytesText(u.QuotaBytes); u.Bytes >= u.QuotaBytes {
				quota += " (reached)"
			}
		}
		fmt.Fprintf(out, "%s\t%s\t%s\n", cmp.Or(u.Family, "(whole table)"), bytesText(u.Bytes), quota)
	}
	fmt.Fprintln(out, "\nTABLET\tSTART\tEND\tNODE\tSERVER\tEPOCH\tBYTES\tDAMAGE")
	for i, t := range table.Tablets {
		damage := "-"
		if t.Damage != "" {
			damage = fmt.Sprintf("%q", t.Damage)
		}
		// No key is printed with a space, so none can be taken for these.
		start, end := cmp.Or(t.Start.String(), "(table start)"), cmp.Or(t.End.String(), "(table end)")
		fmt.Fprintf(out, "%d\t%s\t%s\t%s\t%s\t%d\t%s\t%s\n", i+1, start, end, cmp.Or(t.Node, "-"), cmp.Or(t.Server, "-"), t.Epoch, bytesText(t.Bytes), damage)
	}
	fmt.Fprintln(out, "\nTABLET\tGROUP\tFILE\tBYTES")
	for i, t := range table.Tablets {
		for _, file := range t.Files {
			fmt.Fprintf(out, "%d\t%s\t%s\t%s\n", i+1, file.Group, file.Name, bytesText(file.Bytes))
		}
	}
}

func runTableQuota(ctx context.Context, args []string) error {
	f := newOperatorFlags("table quota", "TABLE SIZE",
		"Refuses writes that add data once SIZE is stored. SIZE is such as 10GiB, or none.\n\"tepui table show\" lists sizes and quotas.\n"+aboutTable)
	family := f.String("family", "", "cap this `family`, not the whole table")
	return f.call(ctx, args, func(ctx context.Context, client *control.Client, operands []string) error {
		var bytes int64
		if operands[1] != "none" && (size{&bytes}).Set(operands[1]) != nil {
			return usagef("SIZE must be such as 10GiB, or none, not %q", operands[1])
		}
		if f.given("family") && *family == "" {
			return usagef("--family needs a family's name")
		}
		return client.SetQuota(ctx, operands[0], *family, bytes)
	})
}

func runTableGroup(ctx context.Context, args []string) error {
	f := newOperatorFlags("table group", "TABLE GROUP",
		"Creates or changes a locality group. Settings that are not given stay as they are.\nFamilies start in the group \"default\". \"tepui table compact\" rewrites existing files.")
	var change control.GroupChange
	f.StringVar(&change.Compression, "compression", "", "compress blocks with this `codec`: none, snappy (a new group's) or zstd")
	f.sizeVar(&change.BlockBytes, "block-size", 0, fmt.Sprintf("the `size` of a block, from %s to %s (a new group has 16KiB, or 1MiB with zstd)",
		bytesText(control.MinBlockBytes), bytesText(control.MaxBlockBytes)))
	f.StringVar(&change.Bloom, "bloom", "", "the `kind` of Bloom filter: none, row (a new group's) or column")
	inMemory := f.Bool("in-memory", false, "keep blocks in memory once read; --in-memory=false turns it off")
	f.Func("families", "move these comma-separated `families` into the group", func(list string) error {
		change.Families = append(change.Families, strings.Split(list, ",")...)
		return nil
	})
	return f.call(ctx, args, func(ctx context.Context, client *control.Client, operands []string) error {
		if change.Name = operands[1]; f.given("in-memory") {
			change.InMemory = inMemory
		}
		return client.SetGroup(ctx, operands[0], change)
	})
}
