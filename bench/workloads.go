package main

import "context"

// round runs and times a workload once.
type round func(ctx context.Context) (sample, error)

// preparer loads what a workload needs into a new server.
type preparer func(ctx context.Context, s *server, cfg config) (round, error)

// workload is one line of the comparison.
type workload struct {
	name, title string
	prepare     preparer
	// emulator is the target for "tepui emulator" over Google's.
	emulator target
	// durable is the target for "tepui serve" over Google's emulator, if any.
	durable target
	// readOnly workloads should be about as fast on "tepui serve".
	readOnly bool
}

const manyCallers = 32

var workloads = []workload{
	{"write-seq", "Write a 1,000-byte row, in order, 32 callers", writeRows(inOrder), lessCPU(1.5), faster(1), false},
	{"write-random", "Write a 1,000-byte row, at random, 32 callers", writeRows(scattered), lessCPU(1.5), faster(1), false},
	{"read-seq", "Read a 1,000-byte row, in order, 32 callers", readRows(manyCallers, inTurn), lessCPU(1.5), target{}, true},
	{"read-random", "Read a 1,000-byte row, at random, 32 callers", readRows(manyCallers, pick), lessCPU(1.5), target{}, true},
	{"read-hot", "Read a 1,000-byte row, from a hot set, 32 callers", readRows(manyCallers, fromHotSet), lessCPU(1.5), target{}, true},
	{"read-alone", "Read a 1,000-byte row, at random, one caller", readRows(1, pick), lessCPU(1.5), target{}, true},
	{"increment", "Increment one hot row, 32 callers", incrementHotRow, lessCPU(1.5), faster(1), false},
	{"scan", "Scan 1,000-byte rows", scanRows(kilobyteRow, nil, everyRow), faster(5), target{}, true},
	{"scan-narrow", "Scan narrow rows", scanRows(digitsRow, nil, everyRow), faster(15), target{}, true},
	{"scan-newest", "Scan the newest of 20 versions", scanRows(versionsRow, newestFilter, everyRow), faster(15), target{}, true},
	{"scan-regexp", "Scan with a value regexp that keeps 1%", scanRows(digitsRow, endsIn42Filter, endsIn42), faster(15), target{}, true},
	{"bulk", "Bulk load, rows of ten small cells", bulkLoad, faster(5), faster(4), false},
	{"ten", "Ten rows from a key", readTenRows(false), faster(300), target{}, true},
	{"ten-reversed", "Ten rows from a key, reversed", readTenRows(true), faster(300), target{}, true},
	{"multiget", "Get 100 keys in one call", getManyKeys, faster(4), target{}, true},
	{"add-columns", "Add columns to a row of 20,000", addColumns, faster(3), faster(1), false},
	{"write-scanning", "Write while a full scan runs", writeWhileScanning, lessCPU(2), faster(1), false},
	{"sample", "SampleRowKeys", sampleRowKeys, faster(100), target{}, true},
	{"table", "Create a table, write, read, delete it", cycleTables, faster(1), target{}, false},
}

// target is the target for mode m over base, if there is one.
func (w workload) target(base, m mode) target {
	switch {
	case base == google && m == emulator:
		return w.emulator
	case base == google && m == serve:
		return w.durable
	case base == emulator && m == serve && w.readOnly:
		return faster(0.8)
	case base == serve && m.nodes == 3:
		return faster(0.4)
	}
	return target{}
}

func workloadNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	for _, f := range footprints {
		names = append(names, f.name)
	}
	return names
}
