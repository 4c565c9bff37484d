package testcontrol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc/codes"

	"github.com/tepuidb/tepui/server/credentials"
	"github.com/tepuidb/tepui/tablet/api"
)

// Route is the pattern at which Controls serves HTTP.
const Route = "POST /test/{control}"

const maxBodyBytes = 64 << 10

// control acts on the body of a request.
type control func(ctx context.Context, body []byte) error

func taking[T any](act func(context.Context, *T) error) control {
	return func(ctx context.Context, body []byte) error {
		request := new(T)
		if len(bytes.TrimSpace(body)) > 0 {
			if err := json.Unmarshal(body, request, json.RejectUnknownMembers(true)); err != nil {
				return api.Errorf(api.Invalid, "%v", err)
			}
		}
		return act(ctx, request)
	}
}

func plain(act func(context.Context) error) control {
	return taking(func(ctx context.Context, _ *struct{}) error { return act(ctx) })
}

func named(act func(context.Context, string) error) control {
	return taking(func(ctx context.Context, r *Named) error { return act(ctx, r.Name) })
}

func (c *Controls) controls() map[string]control {
	return map[string]control{
		"status":  plain(func(context.Context) error { return nil }),
		"reset":   plain(c.Reset),
		"save":    named(c.Save),
		"restore": named(c.Restore),
		"forget":  named(c.Forget),
		"advance": taking(func(ctx context.Context, r *Step) error { return c.Advance(ctx, time.Duration(r.By)) }),
		"collect": plain(c.Collect),
		"fault":   taking(c.addFault),
		"clear-faults": plain(func(context.Context) error {
			c.Faults.Clear()
			return nil
		}),
	}
}

func (c *Controls) addFault(_ context.Context, f *Fault) error {
	rule, err := f.rule()
	if err == nil {
		err = c.Faults.Add(rule)
	}
	if err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	return nil
}

// ServeHTTP answers with a Status, or with the cause of a failure as plain text.
func (c *Controls) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, err := c.serve(w, r)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, status) // the caller has gone
		return
	}
	failure, code := api.Status(err), http.StatusServiceUnavailable
	switch failure.Code() {
	case codes.InvalidArgument:
		code = http.StatusBadRequest
	case codes.NotFound:
		code = http.StatusNotFound
	case codes.FailedPrecondition:
		code = http.StatusConflict
	}
	http.Error(w, failure.Message(), code)
}

func (c *Controls) serve(w http.ResponseWriter, r *http.Request) (*Status, error) {
	act := c.controls()[r.PathValue("control")]
	if act == nil {
		return nil, api.Errorf(api.NoTable, "there is no test control named %q", r.PathValue("control"))
	}
	if r.URL.RawQuery != "" {
		return nil, api.Errorf(api.Invalid, "arguments go in a JSON body, not in the URL")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v", err)
	}
	if err := act(r.Context(), body); err != nil {
		return nil, err
	}
	status := &Status{Now: c.Clock.Now().UTC(), Advanced: Duration(c.Clock.Offset())}
	for _, tally := range c.Faults.Tallies() {
		status.Faults = append(status.Faults, FaultTally{describeFault(tally.Rule), tally.Hits})
	}
	status.States, err = c.stateNames(r.Context())
	return status, err
}

// Call runs a control on a node.
func Call[T any](ctx context.Context, node credentials.Endpoint, control string, request T) (*Status, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/test/"+control, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := node.RoundTrip(post)
	if err != nil {
		return nil, fmt.Errorf("no Tepui server answers at %s: %w", node.Address, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes)) // a part of it will do
		return nil, errors.New(strings.TrimSpace(string(cause)))
	}
	status := new(Status)
	return status, json.UnmarshalRead(response.Body, status)
}
