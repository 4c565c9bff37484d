package coord

import (
	"github.com/tepuidb/tepui/coord/internal/raftstore"
	"github.com/tepuidb/tepui/coord/internal/state"
)

// Verify checks the checksums in a stopped member's directory, and changes nothing.
func Verify(dir string) error { return raftstore.Verify(dir) }

// ReadStopped reads a file from the directories of stopped members, as the one
// with the most recent log has it. It returns nil if there is no such file.
func ReadStopped(dirs []string, path string) ([]byte, error) {
	latest, latestTerm := state.NewTree(), uint64(0)
	for _, dir := range dirs {
		machine := state.NewMachine()
		term, err := raftstore.Replay(dir, machine)
		if err != nil {
			return nil, err
		}
		if tree := machine.Tree(); term > latestTerm || term == latestTerm && tree.Index() > latest.Index() {
			latest, latestTerm = tree, term
		}
	}
	file, _ := latest.Get(path)
	return file.Data, nil
}
