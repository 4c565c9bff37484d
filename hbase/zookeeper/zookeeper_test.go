package zookeeper

import (
	"bytes"
	"strings"
	"testing"
)

var nodes = Nodes{"/": nil, "/a": nil, "/a/b": []byte("data"), "/a/c": nil}

func request(op int32, path string) []byte {
	return append(appendBytes(appendInt(appendInt(nil, 9), op), []byte(path)), 0)
}

func TestAnswers(t *testing.T) {
	const header, ok, statBytes = "\x00\x00\x00\x09\x00\x00\x00\x00\x00\x00\x00\x01", "\x00\x00\x00\x00", 68
	const children = "\x00\x00\x00\x02\x00\x00\x00\x01b\x00\x00\x00\x01c"
	for _, c := range []struct {
		op         int32
		path, want string
		more       int
	}{
		{opExists, "/a", ok, statBytes},
		{opGetData, "/a/b", ok + "\x00\x00\x00\x04data", statBytes},
		{opGetChildren, "/a", ok + children, 0},
		{opGetChildren2, "/a", ok + children, statBytes},
		{opGetData, "/none", "\xff\xff\xff\x9b", 0},
		{1, "/create", "\xff\xff\xff\xfa", 0},
	} {
		reply, _, err := nodes.answer(request(c.op, c.path))
		if rest, found := strings.CutPrefix(string(reply), header+c.want); err != nil || !found || len(rest) != c.more {
			t.Errorf("operation %d on %s gives %q, %v", c.op, c.path, reply, err)
		}
	}
}

func TestAnOversizedPacketIsRefusedUnread(t *testing.T) {
	if _, err := readPacket(bytes.NewReader(appendInt(nil, maxPacketBytes+1))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func FuzzPackets(f *testing.F) {
	f.Add(make([]byte, connectBytes+1))
	f.Add(request(opGetData, "/a/b"))
	f.Add(request(opSync, "/")[:11])
	f.Fuzz(func(t *testing.T, packet []byte) {
		if reply, timeout, err := connect(packet); err == nil && (timeout < minSessionTimeout || timeout > maxSessionTimeout || bytes.Equal(reply[8:16], make([]byte, 8))) {
			t.Errorf("the session is %q, for %v", reply, timeout)
		}
		if reply, _, err := nodes.answer(packet); err == nil && !bytes.HasPrefix(reply, packet[:4]) {
			t.Errorf("the reply %q lacks the request's id", reply)
		}
	})
}
