package dataapi

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/tablet/api"
)

// writer is the state of one call that writes.
type writer struct {
	translator
	message wire.Write
	writes  []api.RowWrite
	results []api.WriteResult
	entries []entry
	// fault is the first that the schema shows in any entry.
	fault error
}

// entry is an entry of MutateRows, which is in writes if written.
type entry struct {
	key     []byte
	refusal error
	written bool
}

func (s *service) startWrite(ctx context.Context, c *call, layout *wire.Layout, intent operation) (*writer, error) {
	w := &c.write
	if err := w.message.Decode(layout, c.request); err != nil {
		return nil, err
	}
	w.start(s, s.resolve(ctx, &w.message.Target, intent))
	w.writes, w.entries, w.fault = w.writes[:0], w.entries[:0], nil
	return w, nil
}

// apply sends w.writes to the engine.
func (w *writer) apply(ctx context.Context) []api.WriteResult {
	w.results = slices.Grow(w.results[:0], len(w.writes))[:len(w.writes)]
	clear(w.results)
	if len(w.writes) > 0 {
		w.Data.Write(ctx, w.ref(), w.writes, w.results)
	}
	return w.results
}

// row is one row's mutations, checked as far as the request alone allows.
type row struct {
	write api.RowWrite
	// refusal stops this row alone, and fault every row of the request.
	refusal, fault error
}

func (w *writer) checkRow(m *wire.Write, listName string) (r row, err error) {
	if err := cmp.Or(checkKey(m.Row), checkCount(m.Mutations.Count)); err != nil {
		return r, err
	}
	list, err := w.list(listName, m.Row, m.Mutations)
	if err != nil {
		return r, err
	}
	r.write = api.RowWrite{Row: m.Row, Mutations: list.mutations}
	expired, err := w.identify(&r.write, m.Idempotency, list.aggregates)
	switch {
	case list.outsideView:
		r.refusal = w.view.denied
	case expired:
		r.refusal = errTokenExpired
	default:
		r.fault = list.fault
	}
	return r, err
}

// writeRow serves a request that is one list of mutations or rules.
func (w *writer) writeRow(ctx context.Context, listName string) (result api.WriteResult, err error) {
	r, err := w.checkRow(&w.message, listName)
	if err := cmp.Or(err, w.err); err != nil {
		return result, err
	}
	if result.Err = cmp.Or(r.refusal, r.fault); result.Err == nil && len(r.write.Mutations) > 0 {
		w.writes = append(w.writes, r.write)
		result = w.apply(ctx)[0]
	}
	if result.Err != nil {
		return result, w.writeError(r.write.Row, result.Err)
	}
	return result, nil
}

func (s *service) mutateRow(ctx context.Context, c *call) (*wire.Response, error) {
	w, err := s.startWrite(ctx, c, wire.MutateRow, writing)
	if err == nil {
		_, err = w.writeRow(ctx, mutationList)
	}
	return new(wire.Response), err
}

func (s *service) readModifyWriteRow(ctx context.Context, c *call) (*wire.Response, error) {
	w, err := s.startWrite(ctx, c, wire.ReadModifyWriteRow, transacting)
	if err != nil {
		return nil, err
	}
	result, err := w.writeRow(ctx, ruleList)
	if err != nil {
		return nil, err
	}
	response := new(wire.Response)
	response.SetRow(w.table, w.message.Row, result.Cells)
	clear(w.results) // an appended value may be large
	return response, nil
}

func (s *service) checkAndMutateRow(ctx context.Context, c *call) (*wire.Response, error) {
	w, err := s.startWrite(ctx, c, wire.CheckAndMutateRow, transacting)
	if err != nil {
		return nil, err
	}
	m := &w.message
	if err := cmp.Or(checkKey(m.Row), checkCount(max(m.Mutations.Count, m.Otherwise.Count))); err != nil {
		return nil, err
	}
	test, testErr := s.programs.compile(w.target, m.Predicate, true)
	onTrue, trueErr := w.list("true mutation list", m.Row, m.Mutations)
	onFalse, falseErr := w.list("false mutation list", m.Row, m.Otherwise)
	switch err := cmp.Or(testErr, trueErr, falseErr, w.err); {
	case err != nil:
		return nil, err
	case test.outsideView || onTrue.outsideView || onFalse.outsideView:
		return nil, w.view.denied
	case test.noFamily:
		return nil, w.writeError(m.Row, errNoFamily)
	}

	w.writes = append(w.writes, api.RowWrite{
		Row:       m.Row,
		Mutations: onTrue.unlessFaulty(),
		Condition: &api.Condition{Test: api.Under(ctx, test.compiled), Otherwise: onFalse.unlessFaulty()},
	})
	result, chosen := w.apply(ctx)[0], onFalse
	if result.Matched {
		chosen = onTrue
	}
	if err := cmp.Or(result.Err, chosen.fault); err != nil {
		return nil, w.writeError(m.Row, err)
	}
	response := new(wire.Response)
	if result.Matched {
		response.SetMatched()
	}
	return response, nil
}

// unlessFaulty is a branch of a condition. Its fault counts only if it is
// chosen, and then it must have changed nothing.
func (t translated) unlessFaulty() []api.Mutation {
	if t.fault != nil {
		return nil
	}
	return t.mutations
}

func (s *service) mutateRows(stream grpc.ServerStream, c *call) error {
	ctx := stream.Context()
	w, err := s.startWrite(ctx, c, wire.MutateRows, writing)
	if err != nil {
		return err
	}
	if err := cmp.Or(w.checkEntries(), w.err); err != nil {
		return err
	}
	// As in the service, a fault that the schema shows fails every entry.
	var results []api.WriteResult
	if w.fault == nil {
		results = w.apply(ctx)
	}
	var response wire.Response
	for i, entry := range w.entries {
		err := cmp.Or(entry.refusal, w.fault)
		if err == nil && entry.written {
			err, results = results[0].Err, results[1:]
		}
		var outcome *status.Status
		if err != nil {
			outcome = api.Status(w.writeError(entry.key, err))
		}
		response.AddEntry(i, outcome)
		if response.Len() >= api.BatchBytes || i == len(w.entries)-1 {
			if err := stream.SendMsg(&response); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkEntries fills in w.entries, w.writes and w.fault.
func (w *writer) checkEntries() error {
	list := w.message.Entries
	if list.Count > 1 {
		w.fixServerTime()
	}
	var m wire.Write
	mutations := 0
	for i := range list.Count {
		if err := list.TakeEntry(&m); err != nil {
			return err
		}
		if mutations += m.Mutations.Count; max(mutations, list.Count) > maxMutations {
			continue // only to count them
		}
		r, err := w.checkRow(&m, mutationList)
		if err != nil {
			return inElement("Entry list", i, err)
		}
		written := r.refusal == nil && len(r.write.Mutations) > 0
		if written {
			w.writes = append(w.writes, r.write)
		}
		w.entries, w.fault = append(w.entries, entry{m.Row, r.refusal, written}), cmp.Or(w.fault, r.fault)
	}
	return checkCount(max(mutations, list.Count))
}
