package tablet

import (
	"slices"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/gc"
	"github.com/tepuidb/tepui/tablet/metadata"
)

const (
	// fanIn files of one size become one, so a byte is rewritten about log6 of
	// (tablet size / memtable size) times.
	fanIn = 6
	// minFiles are not worth merging, however large the newer ones are.
	minFiles = 3
	// maxFiles bounds the files that a read consults in a group.
	maxFiles = 16
	// stallFiles in one group hold up writers until compaction catches up.
	stallFiles = 2 * maxFiles
	// A drop is checked against every row read, and the rows that it hides are
	// still scanned, so a major compaction soon clears it.
	maxDrops   = 16
	maxDropAge = time.Minute
	// Stepping over a deleted row costs about as much as rewriting deletedRowBytes.
	// Once reads have spent what a major compaction would, one clears those rows.
	deletedRowBytes = 64
	minDeletedRows  = 100_000
)

// Job is a compaction that a tablet is due.
type Job struct {
	// Urgency ranks the jobs of different tablets. Zero means that none is due.
	Urgency int
	major   bool
	// The files from and up to, of one group, are merged.
	group    int
	from, to int
}

// Plan picks a tablet's next compaction.
func Plan(state *State, schema *catalog.Table, now cell.Sequence, majorInterval time.Duration) Job {
	d := state.Descriptor
	var best Job
	files := 0
	for i := range d.Groups {
		g := &d.Groups[i]
		files += len(g.Files)
		from, to := pickFiles(g.Files)
		if stale := slices.IndexFunc(g.Files, func(f metadata.File) bool { return outlived(g, &f, schema, now) }); from == to && stale >= 0 {
			from, to = stale, stale+1
		}
		if from < to && len(g.Files) > best.Urgency {
			best = Job{Urgency: len(g.Files), group: i, from: from, to: to}
		}
	}
	dropsDue := len(d.Drops) > maxDrops || slices.ContainsFunc(d.Drops, func(drop metadata.Drop) bool {
		return now-drop.Sequence > cell.Sequence(maxDropAge)
	})
	// Writes are slower until what a replaced rule hid is gone.
	rulesDue := schema.FeedRetention == 0 && slices.ContainsFunc(schema.Families, func(f catalog.Family) bool {
		return gc.ReplacedSince(&f, d.Compacted) && !gc.ReplacedSince(&f, now)
	})
	periodDue := files > 0 && now-d.Compacted > cell.Sequence(majorInterval)
	deletesDue := state.DeletedRowsRead >= minDeletedRows && state.DeletedRowsRead*deletedRowBytes >= d.BytesWithHidden()+state.Unflushed
	if best.Urgency == 0 && (dropsDue || deletesDue || rulesDue || periodDue || misplaced(d, schema)) {
		return Job{Urgency: 1, major: true}
	}
	return best
}

// Stalled reports whether a tablet's writers must wait for compaction.
func Stalled(d *metadata.Descriptor) bool {
	return slices.ContainsFunc(d.Groups, func(g metadata.Group) bool { return len(g.Files) >= stallFiles })
}

// pickFiles chooses neighbours to merge, or an empty stretch.
func pickFiles(files []metadata.File) (from, to int) {
	n := len(files)
	if n <= minFiles {
		return 0, 0
	}
	var newer int64
	for _, f := range files[1:] {
		newer += f.Bytes
	}
	// What is newer than the oldest file may all be replacing it, so merging once
	// it is about as large bounds the space used. "About" varies from file to file,
	// or the tablets of an evenly loaded table would all be rewritten at once.
	if percent := 50 + int64(files[0].MaxSequence%101); 100*newer >= percent*files[0].Bytes && deep(files) {
		return 0, n
	}
	for i := 1; i+fanIn <= n; i++ {
		if newer -= files[i].Bytes; (fanIn-2)*files[i].Bytes <= newer {
			return i, n
		}
	}
	if n <= maxFiles {
		return 0, 0
	}
	cheapest := int64(-1)
	for i := range n - fanIn + 1 {
		var cost int64
		for _, f := range files[i : i+fanIn] {
			cost += f.Bytes
		}
		if cheapest < 0 || cost < cheapest {
			cheapest, from = cost, i
		}
	}
	return from, from + fanIn
}

// deep reports whether some row may be in three of the files. If none is, as when
// rows come in key order, merging would save little space and few reads.
func deep(files []metadata.File) bool {
	for i := range files {
		holders := 0
		for j := range files {
			if files[j].Rows.Contains(files[i].Rows.Start) {
				holders++
			}
		}
		if holders > 2 {
			return true
		}
	}
	return false
}

// outlived reports whether rewriting a hidden file would free much of it.
func outlived(g *metadata.Group, f *metadata.File, schema *catalog.Table, now cell.Sequence) bool {
	switch spaceOf(g) {
	case requestSpace:
		return f.Expiry <= now
	case feedSpace:
		horizon := feedHorizon(schema, now)
		return f.MaxSequence < horizon || horizon-f.MinSequence > cell.Sequence(schema.FeedRetention/8)
	}
	return false
}

// misplaced reports whether the schema has moved a family to another group.
func misplaced(d *metadata.Descriptor, schema *catalog.Table) bool {
	for i := range d.Groups {
		for _, id := range d.Groups[i].Families {
			if f := schema.FamilyByID(id); f != nil && f.GroupName() != d.Groups[i].Name {
				return true
			}
		}
	}
	return false
}
