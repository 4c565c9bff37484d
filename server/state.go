package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/server/internal/datadir"
	"github.com/tepuidb/tepui/server/internal/reserve"
	"github.com/tepuidb/tepui/server/testcontrol"
)

type identity = datadir.Identity

// openState opens the node's data directory, store and coord member.
func (n *Node) openState(ctx context.Context) (err error) {
	c := &n.config
	member := coord.MemberConfig{State: c.CoordState, Dial: c.Dial, Log: c.Log}
	if c.DataDir != "" {
		if err := n.openDataDir(); err != nil {
			return err
		}
		member.Dir = datadir.Coord(c.DataDir)
	}
	if err := n.settleIdentity(ctx); err != nil {
		return err
	}
	if member.ID, member.Address = n.identity.Node, n.address; len(n.identity.Seeds) == 0 {
		member.Bootstrap = []coord.Peer{{ID: member.ID, Address: member.Address}}
	}
	n.member, err = coord.StartMember(member)
	return err
}

func (n *Node) openDataDir() error {
	dir := n.config.DataDir
	unlock, err := datadir.Lock(dir)
	if err != nil {
		return err
	}
	n.onClose(unlock)
	// Starting may take the room that the last run held back.
	if err := (&reserve.Reserve{Dir: dir}).Release(); err != nil {
		return err
	}
	if layout, err := datadir.ReadLayout(dir); err != nil {
		return err
	} else if layout != nil {
		return fmt.Errorf("the data directory %s was made by \"tepui cluster\"; use that, or another --data-dir", dir)
	}
	if n.identity, err = datadir.ReadIdentity(dir); err != nil {
		return err
	}
	// A voter that has forgotten its log could undo what a majority agreed on.
	state, _ := os.ReadDir(datadir.Coord(dir))
	if n.identity == nil && len(state) > 0 || n.identity != nil && n.identity.Cluster != "" && len(state) == 0 {
		return fmt.Errorf("the data directory %s has lost its node.json or its coord folder; restore it, or join the fleet from a new directory", dir)
	}
	return nil
}

// settleIdentity opens the store, and records what the configuration adds to
// the node's identity once that has proved sound. A refused start thus leaves
// nothing behind that would spoil the next.
func (n *Node) settleIdentity(ctx context.Context) (err error) {
	c, known := &n.config, n.identity
	id := identity{Node: "node"}
	if known != nil {
		id = *known
	} else if c.DataDir != "" || c.Join != "" {
		id.Node = "node-" + strings.ToLower(rand.Text()[:8])
	}
	if n.address, err = n.advertised(id.Seeds); err != nil {
		return err
	}
	if id.Store = cmp.Or(c.StoreURL, id.Store); id.Store != "" && !strings.Contains(id.Store, "://") {
		if id.Store, err = filepath.Abs(id.Store); err != nil {
			return err
		}
	}
	cluster := id.Cluster
	// A node that knows the address as a member's has nothing to ask there.
	if c.Join != "" && !slices.Contains(id.Seeds, c.Join) {
		if id.Store == "" && c.Store == nil && known == nil {
			return errors.New("a node that joins a fleet needs the fleet's store: give --store")
		}
		switch welcome, err := n.askToJoin(ctx, len(id.Seeds) == 0); {
		case err != nil && len(id.Seeds) == 0:
			return err
		case err != nil:
			c.Log.Warn(err.Error() + "; trying the members that this node remembers")
		case known != nil && welcome.Cluster != cluster && (cluster != "" || len(id.Seeds) == 0):
			return fmt.Errorf("cannot join %s: the data directory %s belongs to another cluster; join from a new one", c.Join, c.DataDir)
		default:
			// The fleet may reach beyond this machine, though --join does not.
			if _, err := n.advertised(welcome.Seeds); err != nil {
				return err
			}
			cluster, id.Seeds = welcome.Cluster, welcome.Seeds
		}
	}
	if n.store = c.Store; n.store == nil {
		if n.store, err = n.openStore(ctx, &id, cluster != ""); err != nil {
			return err
		}
	}
	if id.Store != "" && !datadir.IsS3(id.Store) && c.Store == nil && !isLoopback(n.address) {
		if err := datadir.CheckShared(datadir.Store(c.DataDir, id.Store)); err != nil {
			return err
		}
	}
	if n.identity = &id; c.DataDir == "" || reflect.DeepEqual(known, &id) && id.Token == "" {
		return nil
	}
	if cluster != "" || known == nil {
		if claimed, err := n.storeIsClaimed(ctx, cluster); err != nil {
			return err
		} else if !claimed && cluster != "" {
			return errEmptyStore
		}
	}
	if err := n.checkToken(ctx, &id); err != nil || reflect.DeepEqual(known, &id) {
		return err
	}
	return id.Write(c.DataDir)
}

// enroll takes up the duties of a node that has a data directory, once its store
// is claimed.
func (n *Node) enroll(ctx context.Context) error {
	snapshot, err := n.catalog.Snapshot(ctx)
	if err == nil && !n.config.Testing.Controls {
		err = testcontrol.CheckUnmoved(snapshot)
	}
	if err == nil {
		err = n.holdToken(ctx)
	}
	if err != nil {
		return err
	}
	n.workers.Go(n.keepReserve)
	n.workers.Go(n.rememberMembers)
	return n.Control().Enroll(ctx, n.ID(), n.address)
}
