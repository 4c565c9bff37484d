package server

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tepuidb/tepui/dataapi/wire"
)

func sendBytes(size int, delay time.Duration) func(any) error {
	return func(message any) error {
		time.Sleep(delay)
		*message.(*wire.Request) = make([]byte, size)
		return nil
	}
}

func TestWritesWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, limit = 1000, 12_000
		in := newIntake(limit)
		var writers sync.WaitGroup
		for range 100 {
			writers.Go(func() {
				held, err := in.receive(t.Context(), new(wire.Request), sendBytes(size, time.Millisecond))
				if total := in.held.Load(); err != nil || total > limit {
					t.Errorf("%d bytes are held (%v)", total, err)
				}
				time.Sleep(5 * time.Millisecond)
				in.release(held)
			})
		}
		writers.Wait()
	})
}

func TestStalledSendersDoNotKeepOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := newIntake(12_000)
		var stalled sync.WaitGroup
		for range 50 {
			stalled.Go(func() {
				held, _ := in.receive(t.Context(), new(wire.Request), sendBytes(1, time.Hour))
				in.release(held)
			})
		}
		synctest.Wait()
		began := time.Now()
		// It is larger than the limit, too.
		held, err := in.receive(t.Context(), new(wire.Request), sendBytes(50_000, 0))
		if waited := time.Since(began); err != nil || waited > senderPatience {
			t.Errorf("waited %v (%v)", waited, err)
		}
		in.release(held)
		stalled.Wait()
	})
}
