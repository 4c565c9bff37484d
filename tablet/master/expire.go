package master

import (
	"context"
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// deletedTableBytes is charged for each deleted table, so that a cap on their
// size also bounds their number.
const deletedTableBytes = 256 << 10

// tendCatalog drops the tables that have expired, and starts a new period for
// each rule whose delay is not the one that this master was given. What the old
// delay had hidden thus stays hidden.
func (m *Master) tendCatalog(ctx context.Context) error {
	return m.config.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		now := m.config.Now()
		outdated := func(f catalog.Family) bool {
			return f.Rule() != nil && f.Rules[len(f.Rules)-1].Delay != m.config.GCDelay
		}
		for table := range tx.AllTables() {
			if table.State != catalog.Live && !table.Expires.IsZero() && !now.Before(table.Expires) {
				tx.DropTable(table.ID)
			} else if table.State == catalog.Live && slices.ContainsFunc(table.Families, outdated) {
				table = table.Clone()
				for i := range table.Families {
					table.Families[i].SetRule(table.Families[i].Rule(), now, m.config.GCDelay)
				}
				if err := tx.PutTable(table); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// capDeleted drops deleted tables, the oldest first, until the rest fit the cap.
func (m *Master) capDeleted(ctx context.Context, snapshot *catalog.Snapshot, rows map[cell.TableID][]*metadata.Descriptor) error {
	if m.config.MaxDeletedBytes == 0 {
		return nil
	}
	deleted := slices.DeleteFunc(slices.Collect(snapshot.AllTables()), func(t *catalog.Table) bool { return t.State != catalog.Deleted })
	slices.SortFunc(deleted, func(a, b *catalog.Table) int { return b.Expires.Compare(a.Expires) })
	room := m.config.MaxDeletedBytes
	excess := slices.DeleteFunc(deleted, func(t *catalog.Table) bool {
		size := int64(deletedTableBytes)
		for _, d := range metadata.Tablets(rows[t.ID]) {
			size += d.Bytes()
		}
		if size > room {
			return false
		}
		room -= size
		return true
	})
	return m.config.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		for _, t := range excess {
			if now := tx.TableByID(t.ID); now != nil && now.Version == t.Version {
				tx.DropTable(t.ID)
			}
		}
		return nil
	})
}
