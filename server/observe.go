package server

import (
	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/tablet/api"
)

type observer struct{}

func (n *Node) observerOptions() []grpc.ServerOption { return nil }
func (n *Node) observeData(data api.Data) api.Data   { return data }
