package raftnet

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func TestVotesSurviveARestartButNotAReplacement(t *testing.T) {
	config := Config{ClusterID: func() string { return "" }, Log: hclog.NewNullLogger()}
	var peer *Transport
	config.Dial = func(context.Context, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func(peer *Transport) {
			_, _ = io.CopyN(io.Discard, far, 1) // the Preamble
			peer.Accept(far)
		}(peer)
		return near, nil
	}
	candidate := New(config)
	defer candidate.Close()
	preVote := func() error {
		return candidate.RequestPreVote("peer", "peer", &raft.RequestPreVoteRequest{}, &raft.RequestPreVoteResponse{})
	}
	vote := func() error {
		return candidate.RequestVote("peer", "peer", &raft.RequestVoteRequest{}, &raft.RequestVoteResponse{})
	}
	for life, ask := range []func() error{vote, preVote, vote, preVote, vote} {
		id := "peer"
		if life >= 3 {
			id = "replacement"
		}
		peer = New(config)
		asked := make(chan error)
		go func() { asked <- ask() }()
		select {
		case call := <-peer.Consumer():
			call.Respond(raft.RPCHeader{ID: []byte(id)}, nil)
			if err := <-asked; (err == nil) != (id == "peer") {
				t.Errorf("life %d, as %s: %v", life, id, err)
			}
		case err := <-asked:
			t.Errorf("life %d was never asked: %v", life, err)
		}
		if err := peer.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
