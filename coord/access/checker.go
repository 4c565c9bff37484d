package access

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/catalog"
)

// errNoCredentials is the answer to a caller who has not said who it is.
var errNoCredentials = status.Error(codes.Unauthenticated, "The request has neither a bearer token nor a client certificate.")

// Checker enforces the policies of one catalog.
type Checker struct {
	catalog *catalog.Catalog
	seal    atomic.Pointer[Seal]

	mu struct {
		sync.RWMutex
		// held is what has been worked out from snapshot.
		snapshot *catalog.Snapshot
		held     map[holding]standing
	}
}

type holding struct {
	member, serial, token string
	scope
}

// scope is a resource, or else all of them.
type scope struct {
	name     string
	anywhere bool
}

type standing struct {
	revoked bool
	roles   roles
}

// NewChecker makes a Checker.
func NewChecker(c *catalog.Catalog) *Checker { return &Checker{catalog: c} }

// Check says whether the caller in ctx holds a permission on a resource, given
// by its full name. Ask before looking for the resource: the refusal is the
// same whether or not it exists. It is UNAUTHENTICATED once the credential has
// expired or been revoked, and otherwise PERMISSION_DENIED.
func (c *Checker) Check(ctx context.Context, permission Permission, name string) error {
	if c == nil {
		return nil
	}
	snapshot, err := c.catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	return c.CheckAt(ctx, snapshot, permission, name)
}

// CheckAt is Check for a caller that goes on to use a snapshot.
func (c *Checker) CheckAt(ctx context.Context, s *catalog.Snapshot, permission Permission, name string) error {
	if c == nil {
		return nil
	}
	err := c.decide(s, FromContext(ctx), permission, name)
	if watch, ok := ctx.Value(watchKey{}).(*Watch); ok && err == nil {
		watch.add(s, permission, name)
	}
	return err
}

func (c *Checker) decide(s *catalog.Snapshot, p *Principal, permission Permission, name string) error {
	switch held, err := c.roles(s, p, scope{name, permission == anyPermission}); {
	case err != nil || held&holders[permission] != 0:
		return err
	case permission == anyPermission:
		return status.Errorf(codes.PermissionDenied, "Access denied. No role has been granted to %s.", p.Member)
	}
	return status.Errorf(codes.PermissionDenied, "Access denied. Missing IAM permission: %.100s on %.400s, for %s.", permission, name, p.Member)
}

// CheckAnyRole says whether the caller in ctx has a role on anything at all.
func (c *Checker) CheckAnyRole(ctx context.Context) error { return c.Check(ctx, anyPermission, Server) }

// Held is those of some permissions that the caller in ctx has on a resource.
func (c *Checker) Held(ctx context.Context, s *catalog.Snapshot, permissions []string, name string) []string {
	if c == nil {
		return permissions
	}
	held, _ := c.roles(s, FromContext(ctx), scope{name: name}) // a credential that has ended holds none
	return slices.DeleteFunc(slices.Clone(permissions), func(p string) bool {
		return held&holders[Permission(p)] == 0 || Permission(p) == anyPermission
	})
}

// roles fails if the principal's credential is no longer valid.
func (c *Checker) roles(s *catalog.Snapshot, p *Principal, on scope) (roles, error) {
	if p == nil {
		return 0, errNoCredentials
	}
	if !p.expires.IsZero() && time.Now().After(p.expires) {
		return 0, status.Errorf(codes.Unauthenticated, "The credential of %s has expired.", p.Member)
	}
	if len(on.name) > maxNameBytes {
		on.name = Server
	}
	key := holding{p.Member, p.serial, p.token, on}
	c.mu.RLock()
	found, ok := c.mu.held[key]
	ok = ok && c.mu.snapshot == s
	c.mu.RUnlock()
	if !ok {
		if found = (standing{revoked(s, p), rolesOn(s, p.Member, on.name)}); on.anywhere {
			found.roles = rolesAnywhere(s, p.Member)
		}
		c.remember(s, key, found)
	}
	switch {
	case found.revoked:
		return 0, status.Errorf(codes.Unauthenticated, "The credential of %s has been revoked.", p.Member)
	case p.Administrator:
		return admin, nil
	}
	return found.roles, nil
}

func (c *Checker) remember(s *catalog.Snapshot, key holding, found standing) {
	const maxHoldings = 1 << 13
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mu.snapshot != s || len(c.mu.held) >= maxHoldings {
		c.mu.snapshot, c.mu.held = s, map[holding]standing{}
	}
	c.mu.held[key] = found
}

// Verify says whether the credential of the caller in ctx is still valid.
func (c *Checker) Verify(ctx context.Context) error {
	if c == nil {
		return nil
	}
	snapshot, err := c.catalog.Snapshot(ctx)
	if err == nil {
		_, err = c.roles(snapshot, FromContext(ctx), scope{name: Server})
	}
	return err
}
