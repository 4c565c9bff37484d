package storetest

import (
	"errors"
	"io/fs"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"
	"syscall"

	"github.com/tepuidb/tepui/storage/store/dirstore"
)

// ErrInjected is the failure of a call or sync that a test has chosen.
var ErrInjected = errors.New("simulated I/O error")

var errPowerCut = errors.New("simulated power cut")

// Disk is a file system in memory that knows what has been synced. Pass it to
// dirstore.OpenFS. It is safe for concurrent use.
//
// Calls are numbered from 1 on each Disk. Every method of dirstore.FS and
// dirstore.Handle counts, except Close and WriteBack, which never fail.
type Disk struct {
	mu          sync.Mutex
	root        *node
	calls       int
	lastPowered int // the last call before the power goes
	dark        chan struct{}
	failing     int
	failsLate   bool
	full        bool
	ignoreSync  func(path string) bool
	failSync    func(path string) bool
	stall       func(path string) bool
	resume      chan struct{}
	handles     int
	bytesRead   int64
}

var _ dirstore.FS = (*Disk)(nil)

// NewDisk returns an empty disk.
func NewDisk() *Disk {
	return &Disk{root: newDir(), lastPowered: math.MaxInt, dark: make(chan struct{})}
}

// Dark is closed once a call has failed for want of power.
func (d *Disk) Dark() <-chan struct{} { return d.dark }

// CutPower makes every later call fail, and returns the disk as a restart finds
// it: with all that was synced, and a random share of the unsynced sectors and
// directory operations. The new disk has no faults set.
func (d *Disk) CutPower(rng *rand.Rand) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastPowered = 0
	// All and nothing are the likeliest to matter, and chance rarely gives them.
	share := []float64{0, 1, rng.Float64(), rng.Float64()}[rng.IntN(4)]
	cut := powerCut{keep: func() bool { return rng.Float64() < share }, copies: map[*node]*node{}}
	restarted := NewDisk()
	restarted.root = cut.survivor(d.root)
	return restarted
}

// Calls is the number of calls so far.
func (d *Disk) Calls() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.calls
}

// OpenHandles is the number of files that are open.
func (d *Disk) OpenHandles() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.handles
}

// BytesRead is the number of bytes read so far.
func (d *Disk) BytesRead() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.bytesRead
}

// CutPowerAfter makes every call after the n-th fail without effect. Follow it
// with CutPower.
func (d *Disk) CutPowerAfter(n int) { d.set(func() { d.lastPowered = n }) }

// FailCall makes the n-th call fail, before or after it takes effect: n decides.
func (d *Disk) FailCall(n int) { d.FailCallAt(n, bits.OnesCount(uint(n))%2 == 0) }

// FailCallAt makes the n-th call fail, after it takes effect if late.
func (d *Disk) FailCallAt(n int, late bool) { d.set(func() { d.failing, d.failsLate = n, late }) }

// SetFull makes every write and every new name fail with ENOSPC, or stops that.
func (d *Disk) SetFull(full bool) { d.set(func() { d.full = full }) }

// IgnoreSync makes syncs of the matching files and directories do nothing. A
// file goes by the path that it was opened with.
func (d *Disk) IgnoreSync(match func(path string) bool) { d.set(func() { d.ignoreSync = match }) }

// FailSyncs makes the matching syncs fail without effect, or none if match is nil.
func (d *Disk) FailSyncs(match func(path string) bool) { d.set(func() { d.failSync = match }) }

// StallSyncs makes the matching syncs wait until resume is called.
func (d *Disk) StallSyncs(match func(path string) bool) (resume func()) {
	resumed := make(chan struct{})
	d.set(func() { d.stall, d.resume = match, resumed })
	return sync.OnceFunc(func() { close(resumed) })
}

func (d *Disk) set(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// call runs one operation under the lock, subject to the faults that are set.
func (d *Disk) call(op, path string, effect func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls++
	var err error
	switch {
	case d.calls > d.lastPowered:
		err = errPowerCut
		select {
		case <-d.dark:
		default:
			close(d.dark)
		}
	case d.calls == d.failing:
		if err = ErrInjected; d.failsLate {
			_ = effect()
		}
	default:
		err = effect()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

// sync is call for a sync, which can also stall, fail or be ignored.
func (d *Disk) sync(path string, find func() (*node, error)) error {
	d.mu.Lock()
	stalled, resumed := d.stall != nil && d.stall(path), d.resume
	d.mu.Unlock()
	if stalled {
		<-resumed
	}
	return d.call("sync", path, func() error {
		if d.failSync != nil && d.failSync(path) {
			return ErrInjected
		}
		n, err := find()
		if err == nil && (d.ignoreSync == nil || !d.ignoreSync(path)) {
			n.sync()
		}
		return err
	})
}

func (d *Disk) checkRoom() error {
	if d.full {
		return syscall.ENOSPC
	}
	return nil
}
