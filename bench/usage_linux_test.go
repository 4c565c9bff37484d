package main

import "testing"

func TestUsageOfALoadedServer(t *testing.T) {
	ctx := t.Context()
	s, err := startServer(ctx, serve, config{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()

	// The second load shows that the first is not counted again.
	for range 2 {
		grown, err := s.countersOf(ctx, func() error {
			loaded, err := s.loadedTable(ctx, kilobyteRow, minRows, inOrder)
			if err != nil {
				return err
			}
			return loaded.flush(ctx)
		})
		if err != nil {
			t.Fatal(err)
		}
		const values = minRows * rowBytes
		if grown.logWrittenBytes < values || grown.logWrittenBytes >= 2*values || grown.compactions < 1 {
			t.Errorf("a load of %d bytes and a flush count as %+v", values, grown)
		}
	}

	used, err := s.memory()
	if err != nil || used.anonymous < 1 || used.resident < used.anonymous || used.peak < used.resident || used.peak > 1024 {
		t.Errorf("memory in MiB: %+v, %v", used, err)
	}
}
