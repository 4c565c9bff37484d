package crashtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store/dirstore"
	"github.com/tepuidb/tepui/storage/store/storetest"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/tables"
)

// patience bounds each wait, so that a hang is a failure with a message.
const patience = 2 * time.Minute

// machine is a disk and the node that runs on it, through any number of restarts.
type machine struct {
	config server.Config
	rng    *rand.Rand
	disk   *storetest.Disk
	store  *dirstore.Store
	node   *server.Node // nil while stopped
	*tables.Service
}

func newMachine(rng *rand.Rand, config server.Config) *machine {
	config.CoordState = coord.NewMemoryState()
	return &machine{config: config, rng: rng, disk: storetest.NewDisk()}
}

func (m *machine) start(ctx context.Context) (err error) {
	if m.store, err = dirstore.OpenFS(m.disk, "/store"); err != nil {
		return err
	}
	m.config.Store = m.store
	if m.node, err = server.Start(ctx, m.config); err == nil {
		m.Service = m.node.Tables()
	}
	return err
}

// crash cuts the power, and leaves the disk as the next start will find it.
func (m *machine) crash() (err error) {
	survivor := m.disk.CutPower(m.rng)
	if m.node != nil {
		err = m.node.Abandon()
	}
	m.node, m.disk = nil, survivor
	return err
}

// table finds a table, or creates it with two families in two locality groups.
func (m *machine) table(ctx context.Context, name string, splits ...[]byte) (*catalog.Table, error) {
	snapshot, err := m.Catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if table := snapshot.Table(name); table != nil {
		return table, nil
	}
	// Values stay as written, so that a test can look for them on the disk.
	table := &catalog.Table{Name: name, Unit: cell.Micros, Groups: []catalog.Group{
		{Name: catalog.DefaultGroup, Compression: "none", BlockBytes: 256},
		{Name: "apart", Compression: "none"},
	}}
	table.AddFamily("left")
	table.AddFamily("right").Group = "apart"
	return m.Create(ctx, table, splits, nil)
}

func (m *machine) clone(ctx context.Context, source *catalog.Table, name string, state catalog.State) (*catalog.Table, error) {
	table := source.Clone()
	table.Name, table.State = name, state
	return m.Clone(ctx, source.ID, table, nil)
}

// forget drops a table for good.
func (m *machine) forget(ctx context.Context, table cell.TableID) error {
	return m.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		tx.DropTable(table)
		return nil
	})
}

func (m *machine) sweep(ctx context.Context) error {
	return m.Client.Command(ctx, fleet.Command{Verb: fleet.Sweep})
}

func (m *machine) write(ctx context.Context, table *catalog.Table, row string, mutations ...api.Mutation) error {
	results := make([]api.WriteResult, 1)
	m.Client.Write(ctx, api.Table{ID: table.ID}, []api.RowWrite{{Row: []byte(row), Mutations: mutations}}, results)
	return results[0].Err
}

func (m *machine) read(ctx context.Context, table cell.TableID, keys cell.Range) (rows, error) {
	found := rows{}
	_, err := m.Client.Read(ctx, &api.ReadRequest{Table: api.Table{ID: table}, Ranges: []cell.Range{keys}}, found)
	return found, err
}

// files lists the paths on the disk that contain part.
func (m *machine) files(part string) []string {
	return slices.DeleteFunc(m.disk.Files(), func(path string) bool { return !strings.Contains(path, part) })
}

// holding lists the files that have text in them.
func (m *machine) holding(text string) (paths []string) {
	for path, data := range m.disk.Contents() {
		if bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// passing reports whether an error is one that a client would retry.
func passing(err error) bool {
	kind := api.KindOf(err)
	return err != nil && (kind == 0 || kind == api.Unavailable || kind == api.NotServing) && !errors.Is(err, errWrong)
}

// eventually repeats an attempt for as long as it fails in a way that may pass.
func eventually(ctx context.Context, mayPass func(error) bool, attempt func() error) error {
	for {
		err := attempt()
		if err == nil || !mayPass(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// fixture is a running machine with one table, for tests that tell one story.
type fixture struct {
	*machine
	t     *testing.T
	ctx   context.Context
	table *catalog.Table
}

func newFixture(t *testing.T, config server.Config, splits ...[]byte) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fixture{machine: newMachine(newRand(0), config), t: t, ctx: ctx}
	t.Cleanup(func() { f.must(f.crash()) })
	f.must(f.start(ctx))
	var err error
	f.table, err = f.machine.table(ctx, "t", splits...)
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) restart() {
	f.t.Helper()
	f.must(f.crash())
	f.must(f.start(f.ctx))
}

// await waits for something that the node does by itself.
func (f *fixture) await(attempt func() error) {
	f.t.Helper()
	f.must(eventually(f.ctx, func(error) bool { return true }, attempt))
}

func (f *fixture) put(key, value string) error {
	return f.write(f.ctx, f.table, key, setCells(value)...)
}

// get reads a row, and fails with errWrong unless put gave it this value. An
// empty value stands for no row.
func (f *fixture) get(key, value string) error {
	found, err := f.read(f.ctx, f.table.ID, cell.Only([]byte(key)))
	if want := (row{}).set(value); err == nil && found[key] != want {
		return fmt.Errorf("%w: row %s is %+v, not %+v", errWrong, key, found[key], want)
	}
	return err
}
