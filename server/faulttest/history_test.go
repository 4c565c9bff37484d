//go:build linux

package faulttest

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc"
)

type verb string

const (
	get  verb = "read"
	set  verb = "write"
	add  verb = "increment"
	swap verb = "conditional write"
)

// request is a call on one row's number.
type request struct {
	verb verb
	// A swap writes value if the row has expected.
	value, expected uint64
}

type outcome struct {
	value   uint64
	matched bool
	// failed calls never return, so the checker is free to put them last, where
	// they have no effect.
	failed bool
}

var register = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, output any) (bool, any) {
		n, req, out := state.(uint64), input.(request), output.(outcome)
		switch req.verb {
		case get:
			return out.value == n, n
		case set:
			return true, req.value
		case add:
			return out.failed || out.value == n+1, n + 1
		default:
			if n == req.expected {
				return out.failed || out.matched, req.value
			}
			return !out.matched, n
		}
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%+v: %+v", input, output) },
}

func (r request) send(ctx context.Context, conn grpc.ClientConnInterface, row string) (out outcome, err error) {
	// An increment's cell has a later timestamp than the one that is set here.
	replace := []*pb.Mutation{deleteColumn(numberColumn), setCell(family, numberColumn, encode(r.value))}
	switch r.verb {
	case get:
		var cells map[address]string
		cells, err = read(ctx, conn, []byte(row))
		out.value = decode(cells[address{row, numberColumn}])
	case set:
		err = mutate(ctx, conn, row, replace...)
	case add:
		out.value, err = increment(ctx, conn, row)
	case swap:
		equal := &pb.RowFilter{Filter: &pb.RowFilter_ValueRangeFilter{ValueRangeFilter: &pb.ValueRange{
			StartValue: &pb.ValueRange_StartValueClosed{StartValueClosed: encode(r.expected)},
			EndValue:   &pb.ValueRange_EndValueClosed{EndValueClosed: encode(r.expected)},
		}}}
		var response *pb.CheckAndMutateRowResponse
		response, err = pb.NewBigtableClient(conn).CheckAndMutateRow(ctx, &pb.CheckAndMutateRowRequest{
			TableName: table, RowKey: []byte(row), TrueMutations: replace,
			PredicateFilter: &pb.RowFilter{Filter: &pb.RowFilter_Chain_{Chain: &pb.RowFilter_Chain{Filters: []*pb.RowFilter{latest, equal}}}},
		})
		out.matched = response.GetPredicateMatched()
	}
	out.failed = err != nil
	return out, err
}

// A row is retired at either limit. Each failed write can double the time that
// its history takes to check.
const maxCalls, maxFailures = 200, 7

// history is the calls on one row.
type history struct {
	row      string
	calls    []porcupine.Operation
	failures int
	// seen is a recent value, at which a swap has a chance.
	seen uint64
}

// recorder makes calls on a row for each letter, and keeps their histories.
type recorder struct {
	cluster *cluster
	began   time.Time

	mu      sync.Mutex
	current [len(letters)]*history
	all     []*history
	writes  uint64
}

func newRecorder(c *cluster) *recorder { return &recorder{cluster: c, began: time.Now()} }

func (r *recorder) now() int64 { return int64(time.Since(r.began)) }

func (r *recorder) plan(d dice, v verb) (*history, request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := d.IntN(len(letters))
	if h := r.current[i]; h == nil || len(h.calls) >= maxCalls || h.failures >= maxFailures {
		r.current[i] = &history{row: fmt.Sprintf("%c%d-%d", letters[i], d.IntN(3), len(r.all))}
		r.all = append(r.all, r.current[i])
	}
	// No two writes, and no run of increments, lead to the same value.
	r.writes++
	return r.current[i], request{verb: v, value: r.writes * 1000, expected: max(r.current[i].seen, 1)}
}

func (r *recorder) call(d dice, client int, conn grpc.ClientConnInterface, v verb, timeout time.Duration) {
	h, req := r.plan(d, v)
	ctx, cancel := context.WithTimeout(r.cluster.Context(), timeout)
	defer cancel()
	call := porcupine.Operation{ClientId: client, Input: req, Call: r.now()}
	out, err := req.send(ctx, conn, h.row)
	call.Output, call.Return = out, r.now()
	r.cluster.tolerate(string(v), err)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case out.failed && v == get:
		return
	case out.failed:
		call.Return = math.MaxInt64
		h.failures++
	case v == get || v == add:
		h.seen = out.value
	case v == set || out.matched:
		h.seen = req.value
	}
	h.calls = append(h.calls, call)
}

// check ends each history with a read of its row, and returns those that are not
// linearizable. No call may be under way.
func (r *recorder) check(done *tally) (illegal []*history) {
	began, cells := r.now(), r.cluster.readAll()
	for _, h := range r.all {
		last := outcome{value: decode(cells[address{h.row, numberColumn}])}
		h.calls = append(h.calls, porcupine.Operation{Input: request{verb: get}, Call: began, Output: last, Return: r.now()})
		switch porcupine.CheckOperationsTimeout(register, h.calls, patience) {
		case porcupine.Unknown:
			r.cluster.Fatalf("the check of row %s ran out of time, with %d failed calls in %d", h.row, h.failures, len(h.calls))
		case porcupine.Illegal:
			illegal = append(illegal, h)
		case porcupine.Ok:
		}
		done.add("rows checked", 1)
		done.add("calls checked", len(h.calls))
		done.add("calls checked that had failed", h.failures)
	}
	return illegal
}

// report fails the test with a history, and draws it among the test's artifacts.
func (r *recorder) report(h *history) {
	c := r.cluster
	c.Errorf("row %s is not linearizable:", h.row)
	for _, call := range h.calls {
		c.Logf("client %d at %s for %v: %s", call.ClientId, r.began.Add(time.Duration(call.Call)).Format("15:04:05.000000"),
			time.Duration(call.Return-call.Call), register.DescribeOperation(call.Input, call.Output))
	}
	_, info := porcupine.CheckOperationsVerbose(register, h.calls, patience)
	must(c, porcupine.VisualizePath(register, info, filepath.Join(c.ArtifactDir(), h.row+".html")))
}
