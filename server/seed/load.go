package seed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/server/internal/inprocess"
	"github.com/tepuidb/tepui/server/transfer"
)

// writers is how many rows are written at once, so that they share log syncs.
const writers = 64

// Target is the node that a seed is loaded through.
type Target struct {
	// Node tells its half-built tables from those of other nodes.
	Node    string
	Catalog *catalog.Catalog
	// Register adds the data and admin services to a server.
	Register func(grpc.ServiceRegistrar)
	Now      func() time.Time
	Log      *zap.Logger
}

// loader builds tables in a project of its own, then moves them all to their
// instances in one transaction. A crash leaves only what the next load removes.
type loader struct {
	Target
	admin adminpb.BigtableTableAdminClient
	data  bigtablepb.BigtableClient
	now   time.Time
}

// Load makes all the tables of the seed that the cluster lacks, or none.
func (s *Seed) Load(ctx context.Context, target Target) error {
	l := &loader{Target: target, now: target.Now()}
	if err := l.Catalog.Update(ctx, l.discardDrafts); err != nil || len(s.tables) == 0 {
		return err
	}
	conn := inprocess.Conn{}
	l.Register(conn)
	l.admin, l.data = adminpb.NewBigtableTableAdminClient(conn), bigtablepb.NewBigtableClient(conn)
	err := l.load(transfer.WithFeatures(ctx), s.tables)
	if err != nil {
		_ = l.Catalog.Update(context.WithoutCancel(ctx), l.discardDrafts) // or else the next load does
	}
	return err
}

// draftProject has a name that no real project can have.
func (l *loader) draftProject() string { return "projects/(seeding " + l.Node + ")/" }

func (l *loader) draftInstance(index int) string {
	return l.draftProject() + "instances/draft-" + strconv.Itoa(index)
}

func (l *loader) discardDrafts(tx *catalog.Tx) error {
	for draft := range tx.Tables(l.draftProject()) {
		tx.DropTable(draft.ID)
	}
	for record := range tx.Resources("") {
		if strings.Contains(record.Key, l.draftProject()) {
			tx.DeleteResource(record.Key)
		}
	}
	return nil
}

func (l *loader) load(ctx context.Context, tables []*table) error {
	snapshot, err := l.Catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	drafts, instances := map[*table]string{}, map[string]string{}
	for _, t := range tables {
		if snapshot.Table(t.name.Full) != nil {
			continue
		}
		instances[t.name.Instance] = cmp.Or(instances[t.name.Instance], l.draftInstance(len(instances)))
		d := &draft{l, t, instances[t.name.Instance]}
		if err := d.create(ctx); err != nil {
			return err
		}
		if err := d.fill(ctx); err != nil {
			return err
		}
		drafts[t] = d.draftName()
	}
	var made map[*table]bool
	err = l.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		made = map[*table]bool{}
		admitted := map[string]int{}
		err := l.discardDrafts(tx)
		for _, t := range tables {
			// Another node may have loaded the same seed meanwhile.
			if made[t] = drafts[t] != "" && tx.Table(t.name.Full) == nil; made[t] {
				err = cmp.Or(err, l.publish(tx, t, drafts[t], admitted[t.name.Instance]))
				admitted[t.name.Instance]++
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, t := range tables {
		if made[t] {
			l.Log.Info("seeded a table", zap.String("table", t.name.Full), zap.Int("rows", len(t.rows)))
		} else {
			l.Log.Info("the table exists, so the seed leaves it alone", zap.String("table", t.name.Full))
		}
	}
	return nil
}

func (l *loader) publish(tx *catalog.Tx, t *table, draftName string, admitted int) error {
	if err := resource.AdmitNextTable(tx, t.name, admitted, l.now); err != nil {
		return t.errorf("%s", status.Convert(err).Message())
	}
	built := tx.Table(draftName)
	if built == nil {
		return t.errorf("the table was deleted while it was being loaded")
	}
	built = built.Clone()
	built.Name = t.name.Full
	return tx.PutTable(built)
}

// draft is a table being built.
type draft struct {
	*loader
	*table
	instance string
}

func (d *draft) draftName() string { return resource.TableName.Join(d.instance, d.name.ID) }

// blame words an API's refusal as a mistake at a place.
func (d *draft) blame(at place, subject string, err error) error {
	return at.errorf("%s: %s", subject, strings.ReplaceAll(status.Convert(err).Message(), d.instance, d.name.Instance))
}

// create adds the families one by one, so that a refusal has a line, and in the
// order that CreateTable would give them.
func (d *draft) create(ctx context.Context) error {
	_, err := d.admin.CreateTable(ctx, &adminpb.CreateTableRequest{
		Parent: d.instance, TableId: d.name.ID, InitialSplits: d.splits, Table: &adminpb.Table{Granularity: d.granularity},
	})
	if err != nil {
		return d.blame(d.place, "table "+d.name.ID, err)
	}
	for _, id := range slices.Sorted(maps.Keys(d.families)) {
		_, err := d.admin.ModifyColumnFamilies(ctx, &adminpb.ModifyColumnFamiliesRequest{
			Name: d.draftName(),
			Modifications: []*adminpb.ModifyColumnFamiliesRequest_Modification{
				{Id: id, Mod: &adminpb.ModifyColumnFamiliesRequest_Modification_Create{Create: d.families[id].ColumnFamily}},
			},
		})
		if err != nil {
			return d.blame(d.families[id].place, fmt.Sprintf("family %.80q", id), err)
		}
	}
	return nil
}

// fill reports the first row of the file that is refused.
func (d *draft) fill(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(writers)
	var failed atomic.Bool
	errs := make([]error, len(d.rows))
	for i := 0; i < len(d.rows) && !failed.Load(); i++ {
		group.Go(func() error {
			if errs[i] = d.write(ctx, d.rows[i].key, d.rows[i].cells); errs[i] != nil {
				failed.Store(true)
			}
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	i := slices.IndexFunc(errs, func(err error) bool { return err != nil })
	r := d.rows[i]
	subject := fmt.Sprintf("row %.80q", r.key)
	for j, c := range r.cells {
		if err := d.write(ctx, r.key, r.cells[j:j+1]); err != nil {
			// A cell that is fine under another key is not the one at fault.
			if d.write(ctx, []byte("probe"), r.cells[j:j+1]) == nil {
				break
			}
			return d.blame(c.place, subject, err)
		}
	}
	return d.blame(r.place, subject, errs[i])
}

func (d *draft) write(ctx context.Context, key []byte, cells []cell) error {
	request := &bigtablepb.MutateRowRequest{TableName: d.draftName(), RowKey: key}
	for i := range cells {
		request.Mutations = append(request.Mutations, cells[i].mutation(d.now))
	}
	_, err := d.data.MutateRow(ctx, request)
	return err
}
