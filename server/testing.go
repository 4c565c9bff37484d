package server

import (
	"context"
	"net/http"

	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/tablet/api"
)

// TestingConfig describes seeds and test controls.
type TestingConfig struct{}

type testingState struct{}

func (n *Node) prepareTesting()                     {}
func (n *Node) testingOptions() []grpc.ServerOption { return nil }
func (n *Node) testingData(data api.Data) api.Data  { return data }
func (n *Node) testingRoutes(*http.ServeMux)        {}
func (n *Node) startTesting(context.Context) error  { return nil }
