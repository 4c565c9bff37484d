package tablet

import (
	"bytes"
	"slices"

	"github.com/tepuidb/tepui/internal/wire"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/metadata"
)

// A write that has an id leaves an entry in the request space. The qualifier is
// the id, and the value is its result: a byte for Matched, then the cells.

func requestPrefix(id []byte) (prefix keyPrefix) {
	copy(prefix[:], id)
	return prefix
}

func (w *writer) remember(write *api.RowWrite, result *api.WriteResult, sequence cell.Sequence) {
	w.scratch = api.AppendCells(wire.AppendBool(w.scratch[:0], result.Matched), result.Cells)
	w.record.addHidden(requestSpace, requestPrefix(write.ID), write.ID, w.scratch, sequence, sequence+cell.Sequence(write.IDLifetime))
}

// recall reports whether the row has had a write with this id, and its result.
func (w *writer) recall(id []byte, result *api.WriteResult) (bool, error) {
	v, err := w.look(requestSpace)
	if err != nil {
		return false, err
	}
	defer v.close()
	v.selectHidden(true, func(f *metadata.File) bool { return f.Expiry > w.now })
	prefix := requestPrefix(id)
	w.scratch = append(append(w.scratch[:0], prefix[:]...), w.row...)
	if err := v.enterKey(w.scratch); err != nil {
		return false, Classify(err)
	}
	if v.walker.Next() && v.walker.Seek(hiddenFamily, id) && bytes.Equal(v.walker.Column.Qualifier, id) {
		if e := v.walker.Entry(); e != nil && !expired(e, w.now) {
			r := wire.NewReader(slices.Clone(e.Value))
			result.Matched, result.Cells = r.Bool(), api.ReadCells(&r, nil)
			return true, Classify(r.Err())
		}
	}
	return false, Classify(v.walker.Err())
}
