package proctest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Children lists the process ids of the direct children, such as the nodes of
// a cluster, in ascending order. It needs Linux's /proc.
func (p *Process) Children() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	parentLine := fmt.Sprintf("\nPPid:\t%d\n", p.PID())
	var children []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A process that ends during the walk has no status to read.
		status, err := os.ReadFile(filepath.Join("/proc", entry.Name(), "status"))
		if err == nil && strings.Contains(string(status), parentLine) {
			children = append(children, pid)
		}
	}
	slices.Sort(children)
	return children, nil
}
