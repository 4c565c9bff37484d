package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tepuidb/tepui/coord"
	"github.com/tepuidb/tepui/internal/durable"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/storage/store/dirstore"
	"github.com/tepuidb/tepui/storage/store/memstore"
	"github.com/tepuidb/tepui/storage/store/s3store"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// What a data directory holds.
const (
	lockFile     = "LOCK"
	identityFile = "node.json"
	coordFolder  = "coord"
	storeFolder  = "store"

	identityFormat = 1
	// clusterFilePrefix starts the name of the empty file that ties a store to
	// its cluster.
	clusterFilePrefix = "cluster-"
)

// identity is what a node remembers about itself.
type identity struct {
	Format int
	Node   string
	// Store is empty for the data directory's own.
	Store string `json:",omitempty"`
	// Seeds are where coord's members were last known to be. The node that
	// founded the cluster starts with none.
	Seeds []string `json:",omitempty"`
}

// lockDataDir keeps other processes out of a data directory until unlock.
func lockDataDir(dir string) (unlock func() error, err error) {
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data directory %s is in use by another process", dir)
	}
	return lock.Close, nil
}

// readIdentity returns nil for a directory that has not been used.
func readIdentity(dir string) (*identity, error) {
	path := filepath.Join(dir, identityFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	id := new(identity)
	if err := json.Unmarshal(data, id); err != nil || id.Node == "" {
		return nil, fmt.Errorf("%s: %w", path, store.ErrCorrupt)
	}
	if id.Format > identityFormat {
		return nil, fmt.Errorf("%s: %w", path, store.ErrFutureFormat)
	}
	return id, nil
}

func (id *identity) write(dir string) error {
	data, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, identityFile), data)
}

// openState opens the node's data directory, store and coord member.
func (n *Node) openState(ctx context.Context) error {
	c := &n.config
	member := coord.MemberConfig{State: c.CoordState, Dial: c.Dial, Log: c.Log}
	var err error
	if member.Address, err = n.advertised(); err != nil {
		return err
	}
	if c.DataDir != "" {
		if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
			return fmt.Errorf("cannot use the data directory: %w", err)
		}
		unlock, err := lockDataDir(c.DataDir)
		if err != nil {
			return err
		}
		n.onClose(unlock)
		if n.identity, err = readIdentity(c.DataDir); err != nil {
			return err
		}
		member.Dir = filepath.Join(c.DataDir, coordFolder)
	}
	if err := n.settleIdentity(ctx); err != nil {
		return err
	}
	if member.ID = n.identity.Node; len(n.identity.Seeds) == 0 {
		member.Bootstrap = []coord.Peer{{ID: member.ID, Address: member.Address}}
	}
	n.member, err = coord.StartMember(member)
	return err
}

// settleIdentity opens the store, and records what the configuration adds to
// the node's identity once that has proved sound.
func (n *Node) settleIdentity(ctx context.Context) (err error) {
	c := &n.config
	known, fresh := identity{}, n.identity == nil
	id := identity{Format: identityFormat, Node: "node"}
	if !fresh {
		known, id = *n.identity, *n.identity
	} else if c.DataDir != "" || c.Join != "" {
		id.Node = "node-" + strings.ToLower(rand.Text()[:8])
	}
	if id.Store = cmp.Or(c.StoreURL, id.Store); id.Store != "" && !strings.Contains(id.Store, "://") {
		if id.Store, err = filepath.Abs(id.Store); err != nil {
			return err
		}
	}
	if c.Join != "" {
		if id.Store == "" && c.Store == nil && fresh {
			return errors.New("a node that joins a fleet needs the fleet's store: give --store")
		}
		// A node that has been in the fleet can do without that one address.
		if seeds, err := n.askForMembers(ctx, fresh); err == nil {
			id.Seeds = seeds
		} else if len(id.Seeds) == 0 {
			return err
		}
	}
	if n.store = c.Store; n.store == nil {
		if n.store, err = n.openStore(ctx, id.Store); err != nil {
			return err
		}
	}
	n.identity = &id
	if c.DataDir == "" || !fresh && id.Store == known.Store && slices.Equal(id.Seeds, known.Seeds) {
		return nil
	}
	return id.write(c.DataDir)
}

func (n *Node) openStore(ctx context.Context, location string) (store.Store, error) {
	switch {
	case n.config.DataDir == "":
		return memstore.New(), nil
	case strings.HasPrefix(location, "s3://"):
		s, err := s3store.Open(ctx, location)
		if err == nil {
			n.onClose(s.Close)
		}
		return s, err
	case strings.Contains(location, "://") && !strings.HasPrefix(location, "file://"):
		return nil, fmt.Errorf("the store %q is neither a directory nor an s3:// URL", location)
	}
	s, err := dirstore.Open(storeDir(n.config.DataDir, location))
	if err == nil {
		n.onClose(s.Close)
	}
	return s, err
}

func storeDir(dataDir, location string) string {
	return cmp.Or(strings.TrimPrefix(location, "file://"), filepath.Join(dataDir, storeFolder))
}

// claimStore makes sure that the store is this cluster's. A master would take
// another cluster's files for garbage, and a node with the wrong store would
// write where no other could recover from.
func (n *Node) claimStore(ctx context.Context, cluster string) error {
	names, err := n.store.List(ctx)
	if err != nil {
		return err
	}
	own := clusterFilePrefix + cluster
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, clusterFilePrefix) && name != own }) {
		return errors.New("the store holds another cluster's data; to add a node to that cluster, give --join")
	}
	if file, err := n.store.Open(ctx, own); err == nil {
		return file.Close()
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if root, err := n.client.Metadata.Rows(ctx, metadata.RootTable, cell.Range{}); err != nil {
		return err
	} else if len(root) > 0 || len(n.identity.Seeds) > 0 {
		return errors.New("the store does not hold this cluster's data; every node needs the same --store")
	}
	// A crash may have left the file half made.
	if err := n.store.Delete(ctx, own); err != nil {
		return err
	}
	file, err := n.store.Create(ctx, own)
	if err != nil {
		return err
	}
	return file.Commit()
}
