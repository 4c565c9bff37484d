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
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/dirstore"
	"github.com/tepuidb/tepui/storage/store/memstore"
	"github.com/tepuidb/tepui/storage/store/s3store"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// clusterFilePrefix starts the name of the empty file that ties a store to its
// cluster.
const clusterFilePrefix = "cluster-"

var (
	errForeignStore = errors.New("the store holds another cluster's data; to add a node to that cluster, give --join and a new --data-dir")
	errEmptyStore   = errors.New("the store does not hold this cluster's data; every node needs the same --store")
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

func (n *Node) openStore(ctx context.Context, id *identity, mustExist bool) (store.Store, error) {
	location := id.Store
	switch {
	case n.config.DataDir == "":
		return memstore.New(), nil
	case datadir.IsS3(location):
		s, err := s3store.Open(ctx, location)
		if err == nil {
			n.onClose(s.Close)
		}
		return s, err
	}
	dir := datadir.Store(n.config.DataDir, location)
	// A mistyped path, or a volume that is not mounted, must not become a store.
	if entries, _ := os.ReadDir(dir); mustExist && len(entries) == 0 {
		return nil, fmt.Errorf("%s: %w", dir, errEmptyStore)
	}
	s, err := dirstore.Open(dir)
	if err != nil {
		return nil, err
	}
	if n.onClose(s.Close); location == "" {
		return s, nil
	}
	unlock, err := datadir.LockNode(dir, id.Node)
	if err == nil {
		n.onClose(unlock)
	}
	return s, err
}

// storeIsClaimed reports whether the store is a cluster's, and fails if it is
// another's. A master would take that one's files for garbage.
func (n *Node) storeIsClaimed(ctx context.Context, cluster string) (bool, error) {
	names, err := n.store.List(ctx)
	if err != nil {
		return false, err
	}
	own := clusterFilePrefix + cluster
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, clusterFilePrefix) && name != own }) {
		if n.config.Join != "" || n.identity.Cluster != "" {
			return false, errEmptyStore
		}
		return false, errForeignStore
	}
	return store.Has(ctx, n.store, own)
}

// claimStore ties the store and the node to the cluster. A node with the wrong
// store would write where no other could recover from.
func (n *Node) claimStore(ctx context.Context, cluster string) error {
	id, dir := n.identity, n.config.DataDir
	if id.Cluster != "" && id.Cluster != cluster {
		return fmt.Errorf("the nodes at %v are not of the cluster that the data directory %s belongs to", id.Seeds, dir)
	}
	claimed, err := n.storeIsClaimed(ctx, cluster)
	if err == nil && !claimed {
		err = n.claimEmptyStore(ctx, clusterFilePrefix+cluster)
	}
	if err != nil || dir == "" {
		return err
	}
	if id.Cluster == "" {
		id.Cluster = cluster
		if err := id.Write(dir); err != nil {
			return err
		}
	}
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
	return n.Control().Enroll(ctx, id.Node, n.address)
}

func (n *Node) claimEmptyStore(ctx context.Context, name string) error {
	if root, err := n.client.Metadata.Rows(ctx, metadata.RootTable, cell.Range{}); err != nil {
		return err
	} else if len(root) > 0 || len(n.identity.Seeds) > 0 {
		return errEmptyStore
	}
	// A crash may have left the file half made.
	if err := n.store.Delete(ctx, name); err != nil {
		return err
	}
	return n.createEmpty(ctx, name)
}

func (n *Node) createEmpty(ctx context.Context, name string) error {
	file, err := n.store.Create(ctx, name)
	if err != nil {
		return err
	}
	return file.Commit()
}
