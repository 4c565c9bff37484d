package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// report gathers notes and Markdown tables.
type report struct {
	notes  []string
	tables []*markdownTable
}

func newReport(args []string) *report {
	r := new(report)
	r.note("`%s` with %s on %s/%s, %d cores shared by the client and the servers.",
		strings.Join(append([]string{"go run ./bench"}, args...), " "), runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	return r
}

func (r *report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

type markdownTable struct {
	title string
	lines []string
}

// table returns the table with this title, which it adds if it is new.
func (r *report) table(title string, headings ...string) *markdownTable {
	if i := slices.IndexFunc(r.tables, func(t *markdownTable) bool { return t.title == title }); i >= 0 {
		return r.tables[i]
	}
	t := &markdownTable{title: title}
	t.add(headings...)
	t.add(slices.Repeat([]string{"---"}, len(headings))...)
	r.tables = append(r.tables, t)
	return t
}

// figures returns a table of single figures and their targets.
func (r *report) figures(format string, args ...any) *markdownTable {
	return r.table(fmt.Sprintf(format, args...), "Figure", "Measured", "Target", "Met")
}

func (t *markdownTable) add(cells ...string) {
	t.lines = append(t.lines, "| "+strings.Join(cells, " | ")+" |")
}

// figure adds a line without a target to a table of figures.
func (t *markdownTable) figure(title string, value float64) { t.add(title, number(value), "", "") }

// atMost adds a line with an upper bound to a table of figures.
func (t *markdownTable) atMost(title string, value, bound float64) {
	t.add(title, number(value), fmt.Sprintf("at most %g", bound), met(value <= bound))
}

func (r *report) writeTo(w io.Writer) error {
	blocks := slices.Clone(r.notes)
	for _, t := range r.tables {
		blocks = append(blocks, "### "+t.title, strings.Join(t.lines, "\n"))
	}
	_, err := fmt.Fprintln(w, strings.Join(blocks, "\n\n"))
	return err
}

func met(ok bool) string {
	if ok {
		return "yes"
	}
	return "**no**"
}

// number rounds to three significant digits, which is more than runs agree on.
func number(x float64) string {
	rounded, err := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	if err != nil || math.IsInf(x, 0) || math.IsNaN(x) {
		return fmt.Sprint(x)
	}
	return humanize.Commaf(rounded)
}

func dataSize(rows int) string { return humanize.Bytes(uint64(rows) * rowBytes) }

// progress goes to standard error, so that standard output is all Markdown.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
