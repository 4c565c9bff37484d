package s3store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tepuidb/tepui/storage/store"
)

const liveDir = "live/"

// logKeys is where one log lives.
type logKeys struct {
	bucket
	log string
}

func (s *Store) logKeys(name string) (logKeys, error) {
	return logKeys{bucket: s.bucket, log: name}, store.CheckName(name)
}

func (k logKeys) liveMark() string    { return liveDir + k.log }
func (k logKeys) sealedMark() string  { return "sealed/" + k.log }
func (k logKeys) deletedMark() string { return "deleted/" + k.log }
func (k logKeys) slotsDir() string    { return "slots/" + k.log + "/" }
func (k logKeys) floorsDir() string   { return "floors/" + k.log + "/" }

func (k logKeys) slotKey(at slot) string { return k.slotsDir() + at.name() }

// name counts down, so that a listing starts with the newest slot.
func (s slot) name() string { return fmt.Sprintf("%016x", ^uint64(s)) }

func parseSlot(name string) (slot, error) {
	n, err := strconv.ParseUint(name, 16, 64)
	return slot(^n), err
}

func (p place) name() string { return fmt.Sprintf("%s-%d", p.slot.name(), p.position) }

// first returns the first object of a directory, or one with no name.
func (k logKeys) first(ctx context.Context, dir string) (object, error) {
	for o, err := range k.objects(ctx, dir, "", 1) {
		return o, err
	}
	return object{}, nil
}

// floor returns the place before which the writer has trimmed. Each floor is an
// object of its own, since a request that lands late could undo an overwrite.
func (k logKeys) floor(ctx context.Context) (place, error) {
	o, err := k.first(ctx, k.floorsDir())
	if err != nil || o.name == "" {
		return origin, err
	}
	slotName, positionName, _ := strings.Cut(o.name, "-")
	at, slotErr := parseSlot(slotName)
	position, positionErr := strconv.ParseUint(positionName, 10, 64)
	if slotErr != nil || positionErr != nil {
		return place{}, k.corrupt(k.floorsDir()+o.name, "not a floor's name")
	}
	return place{position: store.Position(position), slot: at}, nil
}

// newest returns the highest slot that is taken, or zero.
func (k logKeys) newest(ctx context.Context) (at slot, isSeal bool, err error) {
	o, err := k.first(ctx, k.slotsDir())
	if err != nil || o.name == "" {
		return 0, false, err
	}
	if at, err = parseSlot(o.name); err != nil {
		return 0, false, k.corrupt(k.slotsDir()+o.name, "not a slot's name")
	}
	return at, o.size == sealBytes, nil
}

// checkMark fails with store.ErrSealed once a sealer has started.
func (k logKeys) checkMark(ctx context.Context) error {
	sealed, err := k.exists(ctx, k.sealedMark())
	if sealed {
		return k.sealedError()
	}
	return err
}

func (k logKeys) sealedError() error { return k.explain(k.slotsDir(), store.ErrSealed) }

// CreateLog implements store.Store.
func (s *Store) CreateLog(ctx context.Context, name string) (store.Log, error) {
	k, err := s.logKeys(name)
	if err != nil {
		return nil, err
	}
	if err := k.checkMark(ctx); err != nil {
		return nil, err
	}
	tag := rand.Text()
	if err = k.put(ctx, k.liveMark(), []byte(tag), ifAbsent); errors.Is(err, errTaken) {
		// A retry may collide with its own first try.
		if owner, _ := k.get(ctx, k.liveMark()); string(owner) == tag {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	if err := k.checkMark(ctx); err != nil {
		_ = k.remove(ctx, k.liveMark()) // what stays is an empty log, listed for deletion
		return nil, err
	}
	return &logWriter{keys: k, layout: layout{last: origin}, floor: origin}, nil
}

// ListLogs implements store.Store.
func (s *Store) ListLogs(ctx context.Context) ([]string, error) {
	return s.bucket.names(ctx, liveDir)
}

// DeleteLog implements store.Store.
func (s *Store) DeleteLog(ctx context.Context, name string) error {
	k, err := s.logKeys(name)
	if err != nil {
		return err
	}
	last, err := k.seal(ctx)
	if err != nil {
		return err
	}
	if err := k.put(ctx, k.deletedMark(), nil, overwrite); err != nil {
		return err
	}
	// Deleting the seal would reopen its slot. The slot before it must stay shut
	// too: a writer that never learned that its last request landed is still there.
	if last > origin.slot {
		last--
		if err := k.put(ctx, k.slotKey(last), encodeSeal(k.slotKey(last), origin), overwrite); err != nil {
			return err
		}
	}
	if err := errors.Join(k.removeAfter(ctx, k.slotsDir(), last.name()), k.removeAfter(ctx, k.floorsDir(), "")); err != nil {
		return err
	}
	return k.remove(ctx, k.liveMark())
}
