package tables

import (
	"context"
	"time"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/fleet"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// Describe reads the descriptors of a table's tablets, which tile it.
func (s *Service) Describe(ctx context.Context, table cell.TableID) ([]*metadata.Descriptor, error) {
	for {
		rows, err := s.Client.Metadata.Rows(ctx, table, cell.Range{})
		if tablets := metadata.Tablets(rows); err != nil || metadata.Tile(tablets) {
			return tablets, err
		}
		// A split or merge passed the read, unless the table is gone.
		snapshot, err := s.Catalog.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		if metadata.Schema(snapshot, table) == nil {
			return nil, api.ErrTableDeleted
		}
		time.Sleep(time.Millisecond)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
}

func (s *Service) control(ctx context.Context, table cell.TableID, action api.Action, rows cell.Range) error {
	_, err := s.Client.Control(ctx, api.ControlRequest{Table: api.Table{ID: table}, Action: action, Range: rows})
	return err
}

// Flush writes a table's memtables out.
func (s *Service) Flush(ctx context.Context, table cell.TableID) error {
	return s.control(ctx, table, api.Flush, cell.Range{})
}

// Compact gives each of a table's tablets a major compaction and deletes the
// old files. Its deleted data is then gone from the store, unless a backup has it.
func (s *Service) Compact(ctx context.Context, table cell.TableID) error {
	if err := s.control(ctx, table, api.Compact, cell.Range{}); err != nil {
		return err
	}
	return s.Client.Command(ctx, fleet.Command{Verb: fleet.Purge})
}

// Split makes key the start of a tablet, if it is not one already.
func (s *Service) Split(ctx context.Context, table cell.TableID, key []byte) error {
	return s.control(ctx, table, api.Split, cell.Only(key))
}

// Merge joins the two tablets that meet at key, if there are two.
func (s *Service) Merge(ctx context.Context, table cell.TableID, key []byte) error {
	return s.Client.Command(ctx, fleet.Command{Verb: fleet.Merge, Table: table, Key: key})
}

// Move puts the tablet that holds key on a server.
func (s *Service) Move(ctx context.Context, table cell.TableID, key []byte, to api.ServerID) error {
	return s.Client.Command(ctx, fleet.Command{Verb: fleet.Move, Table: table, Key: key, Server: to})
}
