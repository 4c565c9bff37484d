package hbase

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	// These keep the suite and what it imports in go.mod.
	_ "github.com/golang/mock/gomock"
	_ "github.com/tsuna/gohbase"

	"github.com/tepuidb/tepui/internal/proctest"
)

// gohbaseTests are the tests in gohbase's integration_test.go and table_test.go,
// less two. TestChangingRegionServers needs HBase's own scripts, and
// TestMaxResultsPerColumnFamilyScan wants a scan to lose one of its two rows, which
// HBase 2.6 does not do either.
var gohbaseTests = strings.Fields(`
	Append CheckAndPut CheckAndPutNotPut CheckAndPutParallel Close CloseWithoutMeta
	ClusterStatus CreatePresplitTable CreateTable Delete DisableDeleteTable EnableTable
	Get GetBadColumnFamily GetDoesntExist GetMultipleCells GetNonDefaultNamespace
	GetTimeRangeVersions Increment IncrementParallel ListTableNames
	MaxResultsPerColumnFamilyGet MoveRegion MultiRequest
	MultiplePutsGetsParallel MultiplePutsGetsSequentially MutateGetTableNotFound
	Put PutMultipleCells PutTTL PutTimestamp RestoreSnapshot ReverseScan
	ScanTimeRangeVersions ScannerClose ScannerContextCancel SetBalancer Snapshot
	TimestampIncreasing`)

// failsOnReference finds no row with a PrefixFilter on HBase 2.6.4's hbase:meta.
const failsOnReference = "CreateTable"

var passedLine = regexp.MustCompile(`(?m)^--- PASS: Test(\w+) `)

func TestGohbase(t *testing.T) {
	suite, err := proctest.Build("", "gohbase.test", "test", "-c", "-vet=off", "-tags", "integration", "github.com/tsuna/gohbase")
	if err != nil {
		t.Fatal(err)
	}
	want := slices.DeleteFunc(slices.Clone(gohbaseTests), func(name string) bool {
		return *onReference && name == failsOnReference
	})
	onEachServer(t, func(t *testing.T, quorum string) {
		out := output(t, command(t, suite, "-host", quorum, "-test.v", "-test.run", "^Test("+strings.Join(want, "|")+")$"))
		var passed []string
		for _, match := range passedLine.FindAllStringSubmatch(out, -1) {
			passed = append(passed, match[1])
		}
		if slices.Sort(passed); !slices.Equal(passed, want) || strings.Contains(out, "--- SKIP") {
			t.Errorf("the tests that passed are %v, want %v\n%s", passed, want, out)
		}
	})
}
