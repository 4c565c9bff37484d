package ipc

import (
	"encoding/binary"
	"io"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
)

const (
	magic = "HBas"
	// These preambles ask one question each, in place of opening a connection.
	registryPreamble = "Regist"
	securityPreamble = "Securi"
	simpleAuth       = 0x50

	maxConnectionHeaderBytes = 64 << 10
	// connectionCallID marks a response that is about the whole connection.
	connectionCallID = math.MaxUint32
)

var errNoKerberos = exception.BadAuth.New("Tepui does not support Kerberos or other SASL authentication; set hbase.security.authentication to simple")

// handshake reads what precedes the first request.
func (c *connection) handshake() error {
	var preamble [6]byte
	if _, err := io.ReadFull(c.in, preamble[:]); err != nil {
		return err
	}
	switch {
	case string(preamble[:]) == registryPreamble:
		c.respond(connectionCallID, &pb.GetConnectionRegistryResponse{ClusterId: &c.server.clusterID}, nil, nil)
		return io.EOF
	case string(preamble[:]) == securityPreamble:
		return errNoKerberos
	case string(preamble[:4]) != magic:
		// Clients look for these first words.
		return exception.FatalConnection.New("Expected HEADER=%s but received HEADER=%q", magic, preamble[:4])
	case preamble[4] != 0:
		return exception.WrongVersion.New("the RPC version is %d, and must be 0", preamble[4])
	case preamble[5] != simpleAuth:
		return errNoKerberos
	}
	size, err := c.readSize()
	if err != nil {
		return err
	}
	if size > maxConnectionHeaderBytes {
		return exception.FatalConnection.New("a connection header of %d bytes is over the limit of %d", size, maxConnectionHeaderBytes)
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(c.in, encoded); err != nil {
		return err
	}
	var header pb.ConnectionHeader
	if err := proto.Unmarshal(encoded, &header); err != nil {
		return exception.FatalConnection.New("malformed connection header: %v", err)
	}
	return c.configure(&header)
}

func (c *connection) configure(header *pb.ConnectionHeader) error {
	codec, compressor := header.GetCellBlockCodecClass(), header.GetCellBlockCompressorClass()
	c.service, c.hasCodec, c.compressor = c.server.services[header.GetServiceName()], codec != "", keyvalue.Compressors[compressor]
	switch {
	case c.service == nil:
		return exception.UnknownService.New("Tepui does not support the service %q", header.GetServiceName())
	case codec != "" && codec != keyvalue.Codec:
		return exception.UnsupportedCellCodec.New("Tepui does not support the cell codec %q; use %s", codec, keyvalue.Codec)
	case compressor != "" && c.compressor == nil:
		return exception.UnsupportedCompression.New("Tepui does not support the compressor %q; use SnappyCodec or GzipCodec", compressor)
	}
	return nil
}

func (c *connection) readSize() (int64, error) {
	size, err := c.in.Peek(4)
	if err != nil {
		return 0, err
	}
	_, err = c.in.Discard(4)
	return int64(binary.BigEndian.Uint32(size)), err
}
