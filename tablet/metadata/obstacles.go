package metadata

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/storage/cell"
)

const obstaclesPath = "/damaged-metadata"

// Obstacles names the damage that keeps the master from reading or changing
// some tables' rows. Those rows cannot say so themselves, so it lies in coord.
type Obstacles map[cell.TableID]string

// ObstaclesIn reads what the master last published.
func ObstaclesIn(view *coord.View) Obstacles {
	file, ok := view.Get(obstaclesPath)
	if !ok {
		return nil
	}
	var obstacles Obstacles
	_ = json.Unmarshal(file.Data, &obstacles) // without them a request only fails later
	return obstacles
}

// Publish replaces the obstacles. They end with the master's session.
func (t *Table) Publish(ctx context.Context, obstacles Obstacles) error {
	view, err := t.Coord.View(ctx)
	if err != nil || maps.Equal(ObstaclesIn(view), obstacles) {
		return err
	}
	data, err := json.Marshal(obstacles)
	if err == nil {
		_, err = t.Coord.Commit(ctx, coord.Txn{Put: []coord.Put{{Path: obstaclesPath, Data: data, Ephemeral: true}}})
	}
	return err
}

// markObstructed sets Damage in the tablets that would wait for a server in vain.
func markObstructed(view *coord.View, table cell.TableID, tablets []*Descriptor) {
	cause := ObstaclesIn(view)[table]
	for _, d := range tablets {
		if cause != "" && !view.Alive(coord.SessionID(d.Server)) {
			d.Damage = cause
		}
	}
}
