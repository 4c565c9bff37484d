package console

import (
	"bytes"
	"cmp"
	"net/http"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/filter"
)

const (
	rowsPerPage = 25
	// A row shows its first cells among others, and many more on its own page.
	cellsAmongOthers = 40
	cellsAlone       = 2000
)

type rowsPage struct {
	Prefix, Format string
	Rows           []rowEntry
	// Next is the key that the next page starts with, if there is one.
	Next  string
	Paged bool

	table    *catalog.Table
	maxCells int
}

type rowEntry struct {
	Key   string
	Cells []cellEntry
	// Cut reports that the row has more cells than are shown.
	Cut bool
}

type cellEntry struct {
	// Column is empty for an older version of the cell above.
	Family, Column, Time, Value string
	Micros                      int64
}

func keyParameter(r *http.Request, name string) ([]byte, error) {
	key, err := control.ParseKey(r.FormValue(name))
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%s: %v", name, err)
	}
	return key, nil
}

// firstCells is a program that keeps the start of each row.
func firstCells(count int) (api.Program, error) {
	return filter.Compile(filter.Filter{Op: filter.RowLimit, Count: count}, nil)
}

func (c *Console) rows(r *http.Request) (*rowsPage, error) {
	table, err := c.table(r)
	if err != nil {
		return nil, err
	}
	p := &rowsPage{Prefix: r.FormValue("prefix"), Format: cmp.Or(r.FormValue("format"), "text"), table: table, maxCells: cellsAmongOthers}
	prefix, prefixErr := keyParameter(r, "prefix")
	from, fromErr := keyParameter(r, "from")
	key, keyErr := keyParameter(r, "key")
	if err := cmp.Or(prefixErr, fromErr, keyErr); err != nil {
		return p, err
	}
	keys := cell.Prefix(prefix).Intersect(cell.Range{Start: from})
	if p.Paged = len(from)+len(key) > 0; len(key) > 0 {
		keys, p.maxCells = cell.Only(key), cellsAlone
	}
	program, err := firstCells(p.maxCells + 1)
	if err == nil {
		req := &api.ReadRequest{Table: reference(table), Ranges: cell.Union([]cell.Range{keys}), Limit: rowsPerPage + 1, Program: program}
		_, err = c.data().Read(r.Context(), req, p)
	}
	return p, err
}

func (p *rowsPage) Row(row *cell.Row) error {
	if len(p.Rows) == rowsPerPage {
		p.Next = asText(row.Key)
		return nil
	}
	entry := rowEntry{Key: asText(row.Key), Cut: len(row.Cells) > p.maxCells}
	for i, c := range row.Cells[:min(len(row.Cells), p.maxCells)] {
		family, format, micros := p.table.FamilyByID(c.Family), p.Format, p.table.Unit.ToMicros(c.Timestamp)
		if family == nil {
			continue // it was added after the page began
		}
		if format == "text" && family.Aggregate != catalog.Plain {
			format = "int"
		}
		shown := cellEntry{Micros: micros, Time: time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.000"), Value: formatValue(c.Value, format)}
		if i == 0 || c.Family != row.Cells[i-1].Family || !bytes.Equal(c.Qualifier, row.Cells[i-1].Qualifier) {
			shown.Family, shown.Column = family.Name, formatValue(c.Qualifier, "text")
		}
		entry.Cells = append(entry.Cells, shown)
	}
	p.Rows = append(p.Rows, entry)
	return nil
}

func (*rowsPage) Pause([]byte) error { return nil }
