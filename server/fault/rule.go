// Package fault makes chosen RPCs fail or stall, so that an application's retry
// code can be tested. It works as gRPC interceptors, which decode nothing while
// no rule is set.
package fault

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/resource"
)

// Kind is what a rule does to a call.
type Kind string

// The kinds of fault.
const (
	// Error fails the call, which changes nothing.
	Error Kind = "error"
	// Delay holds the call, which then runs as usual.
	Delay Kind = "delay"
	// Cut fails a stream that has more to send after Rows.
	Cut Kind = "cut"
	// Entries fails some entries of MutateRows, and applies the others.
	Entries Kind = "entries"
	// LostReply lets the call take effect, then fails it.
	LostReply Kind = "lost-reply"
)

// Rule chooses calls and says what happens to them.
type Rule struct {
	Kind Kind
	// Method is an RPC of the data or admin APIs, such as "ReadRows". Empty
	// means the reads and writes that the kind suits.
	Method string
	// Table is a table's id or full name. Empty means any.
	Table string
	// RowPrefix chooses calls that name or scan a row key with this prefix.
	RowPrefix string

	// Code is the status of the failure. Zero means Unavailable.
	Code codes.Code
	// Delay comes before the call runs or fails, with any kind.
	Delay time.Duration
	// Rows is what Cut lets through: rows of ReadRows, or else responses.
	Rows int

	// Count ends the rule after it has hit so many calls. Zero is never.
	Count int
	// Share, up to 1, is the chance that a chosen call is hit, or with Entries
	// a chosen entry. Zero means all. The same Seed gives the same draws.
	Share float64
	Seed  uint64
}

var (
	writeMethods  = []string{"MutateRow", "MutateRows", "CheckAndMutateRow", "ReadModifyWriteRow"}
	keyedMethods  = append([]string{"ReadRows"}, writeMethods...)
	dataMethods   = append([]string{"SampleRowKeys", "PrepareQuery", "ExecuteQuery", "GenerateInitialChangeStreamPartitions", "ReadChangeStream"}, keyedMethods...)
	methodsByKind = map[Kind][]string{
		Error: dataMethods, Delay: dataMethods, Cut: {"ReadRows"}, Entries: {"MutateRows"}, LostReply: writeMethods,
	}
)

// ParseCode reads a status code's name, such as DEADLINE_EXCEEDED or Aborted.
func ParseCode(name string) (codes.Code, error) {
	fold := strings.NewReplacer("_", "", "-", "").Replace
	for number, known := range code.Code_name {
		if c := codes.Code(number); c != codes.OK && (strings.EqualFold(fold(name), fold(known)) || strings.EqualFold(name, c.String())) {
			return c, nil
		}
	}
	return 0, fmt.Errorf("%q is not the name of a gRPC error code, such as UNAVAILABLE", name)
}

// CodeName is the reverse of ParseCode.
func CodeName(c codes.Code) string { return code.Code(c).String() }

// armed is a rule in force. The injector's lock guards hits and random.
type armed struct {
	Rule
	methods []string
	hits    int
	random  *rand.Rand
}

func arm(r Rule) (*armed, error) {
	r.Kind = Kind(strings.ToLower(string(r.Kind)))
	a := &armed{methods: methodsByKind[r.Kind], random: rand.New(rand.NewPCG(r.Seed, 0))}
	if a.methods == nil {
		return nil, fmt.Errorf("the kind %q is not one of error, delay, cut, entries and lost-reply", r.Kind)
	}
	if r.Method != "" {
		m := findMethod(r.Method)
		if m == nil {
			return nil, fmt.Errorf("%q is not a method of the data or admin APIs, such as ReadRows", r.Method)
		}
		r.Method = string(m.Name())
		a.methods = []string{r.Method}
		switch {
		case r.Kind == Cut && !m.IsStreamingServer():
			return nil, fmt.Errorf("%s has no stream to cut", r.Method)
		case r.Kind == Entries && r.Method != "MutateRows":
			return nil, errors.New("only MutateRows has entries")
		case r.RowPrefix != "" && !slices.Contains(keyedMethods, r.Method):
			return nil, fmt.Errorf("%s names no rows, so a row prefix would never match", r.Method)
		case r.Table != "" && strings.HasSuffix(r.Method, "Query"):
			return nil, fmt.Errorf("%s names no table, so a table would never match", r.Method)
		}
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	if r.Kind != Delay {
		r.Code = cmp.Or(r.Code, codes.Unavailable)
	}
	a.Rule = r
	return a, nil
}

func (r *Rule) check() (err error) {
	switch {
	case r.Delay < 0 || r.Rows < 0 || r.Count < 0:
		return errors.New("the delay, rows and count cannot be negative")
	case !(r.Share >= 0 && r.Share <= 1):
		return fmt.Errorf("the share must be between 0 and 1, not %v", r.Share)
	case r.Code > codes.Unauthenticated:
		return fmt.Errorf("%d is not a gRPC status code", r.Code)
	case r.Kind == Delay && (r.Delay == 0 || r.Code != codes.OK):
		return errors.New("the kind delay needs a delay, and takes no code")
	case r.Kind != Cut && r.Rows != 0:
		return errors.New("only the kind cut takes rows")
	case strings.Contains(r.Table, "/"):
		_, err = resource.TableName.Parse(r.Table)
	case r.Table != "":
		err = resource.TableName.CheckID(r.Table)
	}
	if err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return nil
}

func (a *armed) draw() bool { return a.Share == 0 || a.random.Float64() < a.Share }

func (a *armed) failure() *status.Status {
	return status.Newf(a.Code, "fault injected by a test rule of kind %s", a.Kind)
}
