package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/tepuidb/tepui/server/limit"
)

const (
	// maxPeerMessageBytes is a client's 256 MiB, and room for what a node adds
	// when it forwards a request.
	maxPeerMessageBytes = 272 << 20
	// maxStreams is above all that one node can ask of another at once. It bounds
	// the calls that have ended, but whose last few bytes the client has not read.
	maxStreams       = 50_000
	maxHeaderBytes   = 64 << 10
	maxHTTPBodyBytes = 4 << 20
)

func (n *Node) startLimiter() {
	n.limiter = limit.New(limit.Config{
		Connections: 10_000, Calls: 8000, CallsPerConnection: 4000, AssuredCalls: 8, ChangeStreams: 4000,
		ShareBytes: n.config.budget().requests / 2, Patience: 10 * time.Second,
	})
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.limiter.Run(ctx) })
	n.onClose(func() error {
		stop()
		running.Wait()
		return nil
	})
}

func (n *Node) limitOptions() []grpc.ServerOption {
	return append(n.limiter.Options(),
		grpc.MaxRecvMsgSize(maxPeerMessageBytes), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxStreams),
		// Fixed windows spare a ping for each request, and bound what a waiting request holds.
		grpc.StaticStreamWindowSize(limit.WindowBytes), grpc.StaticConnWindowSize(16<<20),
		// Java's emulator wrapper pings every 10 s, even when idle.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))
}

func (n *Node) limitedHTTP(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: n.limiter.Handler(http.MaxBytesHandler(handler, maxHTTPBodyBytes)), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 10 * time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: zap.NewStdLog(n.config.Log),
	}
}
