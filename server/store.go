package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tepuidb/tepui/server/internal/datadir"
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
	if err != nil || dir == "" || id.Cluster != "" {
		return err
	}
	id.Cluster = cluster
	return id.Write(dir)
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
