// Package zookeeper answers the part of ZooKeeper's protocol that HBase clients
// use to find their servers: sessions, and reads of a fixed set of nodes.
//
//	packet:  | size 4 | body |
//	connect: | version 4 | last zxid 8 | timeout 4 | session 8 | password | read-only 1? |
//	request: | xid 4 | operation 4 | path | watch 1 |
//	reply:   | xid 4 | zxid 8 | error 4 | result |
//
// Integers are big-endian, and a string has a 4-byte size. Nodes never change
// within a session, so watches never fire.
package zookeeper

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path"
	"slices"
	"time"
)

// maxPacketBytes limits a packet from a client.
const maxPacketBytes = 64 << 10

const (
	minSessionTimeout = 4 * time.Second
	maxSessionTimeout = 90 * time.Second
	passwordBytes     = 16
	connectBytes      = 4 + 8 + 4 + 8 + 4
	// zxid is the one transaction that there has ever been.
	zxid = 1
)

// The operations.
const (
	opExists       = 3
	opGetData      = 4
	opGetChildren  = 8
	opSync         = 9
	opPing         = 11
	opGetChildren2 = 12
	opAuth         = 100
	opSetWatches   = 101
	opClose        = -11
)

// The error codes.
const (
	codeUnimplemented = -6
	codeNoNode        = -101
)

var errMalformed = errors.New("malformed ZooKeeper packet")

// Nodes holds the data of every node by path, the root's included.
type Nodes map[string][]byte

// Serve answers one session until it ends. in reads conn.
func Serve(conn net.Conn, in *bufio.Reader, nodes Nodes) error {
	packet, err := readPacket(in)
	if err != nil {
		return err
	}
	reply, timeout, err := connect(packet)
	for closing := false; err == nil; {
		// A live client pings three times within its session's timeout.
		if err = conn.SetDeadline(time.Now().Add(timeout)); err != nil {
			break
		}
		if _, err = conn.Write(appendBytes(nil, reply)); err != nil || closing {
			break
		}
		if packet, err = readPacket(in); err == nil {
			reply, closing, err = nodes.answer(packet)
		}
	}
	return err
}

func readPacket(in io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxPacketBytes {
		return nil, fmt.Errorf("a ZooKeeper packet of %d bytes is over the limit of %d", size, maxPacketBytes)
	}
	packet := make([]byte, size)
	_, err := io.ReadFull(in, packet)
	return packet, err
}

// connect accepts any session, new or resumed, since sessions hold nothing.
func connect(packet []byte) (reply []byte, timeout time.Duration, err error) {
	if len(packet) < connectBytes {
		return nil, 0, errMalformed
	}
	timeout = time.Duration(binary.BigEndian.Uint32(packet[12:])) * time.Millisecond
	timeout = min(max(timeout, minSessionTimeout), maxSessionTimeout)
	session := binary.BigEndian.Uint64(packet[16:])
	if session == 0 {
		session = rand.Uint64()>>1 | 1
	}
	reply = appendInt(appendInt(nil, 0), int32(timeout.Milliseconds()))
	reply = appendBytes(binary.BigEndian.AppendUint64(reply, session), make([]byte, passwordBytes))
	if password := int32(binary.BigEndian.Uint32(packet[24:])); len(packet)-connectBytes > int(max(password, 0)) {
		reply = append(reply, 0) // the client asked whether the server is read-only
	}
	return reply, timeout, nil
}

func (n Nodes) answer(packet []byte) (reply []byte, closing bool, err error) {
	if len(packet) < 8 {
		return nil, false, errMalformed
	}
	op, body := int32(binary.BigEndian.Uint32(packet[4:])), packet[8:]
	reply = binary.BigEndian.AppendUint64(slices.Clone(packet[:4]), zxid)
	switch op {
	case opPing, opAuth, opSetWatches, opClose:
		return appendInt(reply, 0), op == opClose, nil
	case opExists, opGetData, opGetChildren, opGetChildren2, opSync:
	default:
		return appendInt(reply, codeUnimplemented), false, nil
	}
	if len(body) < 4 || int64(binary.BigEndian.Uint32(body)) > int64(len(body)-4) {
		return nil, false, errMalformed
	}
	name := body[4 : 4+binary.BigEndian.Uint32(body)]
	if op == opSync {
		return appendBytes(appendInt(reply, 0), name), false, nil
	}
	data, ok := n[string(name)]
	if !ok {
		return appendInt(reply, codeNoNode), false, nil
	}
	reply = appendInt(reply, 0)
	children := n.children(string(name))
	switch op {
	case opGetData:
		reply = appendBytes(reply, data)
	case opGetChildren, opGetChildren2:
		reply = appendInt(reply, int32(len(children)))
		for _, child := range children {
			reply = appendBytes(reply, []byte(child))
		}
	}
	if op != opGetChildren {
		reply = appendStat(reply, len(data), len(children))
	}
	return reply, false, nil
}

func (n Nodes) children(parent string) (names []string) {
	for name := range n {
		if name != parent && path.Dir(name) == parent {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names
}

func appendStat(b []byte, dataBytes, children int) []byte {
	const timesVersionsAndOwnerBytes = 2*8 + 3*4 + 8
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, zxid), zxid)
	b = append(b, make([]byte, timesVersionsAndOwnerBytes)...)
	return binary.BigEndian.AppendUint64(appendInt(appendInt(b, int32(dataBytes)), int32(children)), zxid)
}

func appendInt(b []byte, v int32) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

func appendBytes(b, field []byte) []byte { return append(appendInt(b, int32(len(field))), field...) }
