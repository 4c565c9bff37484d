// Package credentials makes and reads the directories with which nodes and
// clients prove who they are. The names are those of a Kubernetes TLS secret:
//
//	ca.crt   the authorities to trust, in PEM
//	tls.crt  the holder's certificate, then any intermediate ones
//	tls.key  its private key
//	token    a bearer token, for a client that has no certificate
package credentials

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/internal/rpc"
)

// The files of a directory.
const (
	authorityFile   = "ca.crt"
	certificateFile = "tls.crt"
	keyFile         = "tls.key"
	tokenFile       = "token"
)

const maxFileBytes = 1 << 20

// Set is the contents of a directory.
type Set struct {
	// Token is empty if there is none.
	Token string

	authorities *x509.CertPool
	// certificates has the holder's, if there is one.
	certificates []tls.Certificate
}

// files has the bytes of a directory's files. One that is missing is nil.
type files struct{ authority, certificate, key, token []byte }

// Load reads a client's directory, of which only ca.crt is required.
func Load(dir string) (set *Set, err error) {
	var f files
	for name, data := range map[string]*[]byte{authorityFile: &f.authority, certificateFile: &f.certificate, keyFile: &f.key, tokenFile: &f.token} {
		if *data, err = readFile(filepath.Join(dir, name), name == keyFile || name == tokenFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if set, err = f.parse(); err != nil {
		return nil, fmt.Errorf("the credentials in %s: %w", dir, err)
	}
	return set, nil
}

// LoadNode reads a node's directory, and checks that its peers will accept it.
func LoadNode(dir string) (*Set, error) {
	set, err := Load(dir)
	if err != nil {
		return nil, err
	}
	if len(set.certificates) == 0 || !access.FromCertificate(set.certificates[0].Leaf).Node {
		return nil, fmt.Errorf(`%s does not hold a node's certificate; "tepui credentials node" makes one`, dir)
	}
	own, intermediates := set.certificates[0], x509.NewCertPool()
	for _, der := range own.Certificate[1:] {
		intermediates.AppendCertsFromPEM(encodeCertificate(der))
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if _, err := own.Leaf.Verify(x509.VerifyOptions{Roots: set.authorities, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, certificateFile), err)
		}
	}
	return set, nil
}

func readFile(path string, secret bool) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s must be a file of at most 1 MiB", path)
	// Windows keeps rights in lists that the mode does not show.
	case secret && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("%s is open to other users (mode %04o); run: chmod 600 %[1]s", path, info.Mode().Perm())
	}
	return os.ReadFile(path)
}

// byteOrderMark is what some editors put at the start of a file.
const byteOrderMark = "\uFEFF"

func trimmed(data []byte) []byte {
	return bytes.TrimSpace(bytes.ReplaceAll(data, []byte(byteOrderMark), nil))
}

func (f files) parse() (*Set, error) {
	if f.authority == nil {
		return nil, fmt.Errorf("there is no %s", authorityFile)
	}
	authorities, err := parseCertificates(f.authority)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", authorityFile, err)
	}
	set := &Set{authorities: x509.NewCertPool(), Token: string(trimmed(f.token))}
	for _, authority := range authorities {
		set.authorities.AddCert(authority)
	}
	if _, err := access.TokenID(set.Token); err != nil && f.token != nil {
		return nil, fmt.Errorf("%s: %w", tokenFile, err)
	}
	if f.certificate != nil || f.key != nil {
		own, err := parsePair(f.certificate, f.key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certificateFile, keyFile, err)
		}
		set.certificates = []tls.Certificate{own}
	}
	return set, nil
}

func parsePair(certificate, key []byte) (tls.Certificate, error) {
	return tls.X509KeyPair(trimmed(certificate), trimmed(key))
}

// parseCertificates refuses a damaged block, which the standard library would skip.
func parseCertificates(data []byte) (list []*x509.Certificate, err error) {
	for block, rest := pem.Decode(trimmed(data)); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d is not a certificate: %w", len(list)+1, err)
		}
		list = append(list, cert)
	}
	if len(list) == 0 || len(list) != bytes.Count(data, []byte("-----BEGIN")) {
		return nil, errors.New("it must hold whole certificates in PEM, and at least one")
	}
	return list, nil
}

// ServerConfig is that of a node's port. Any certificate that a client shows is verified.
func (s *Set) ServerConfig(clients tls.ClientAuthType) *tls.Config {
	return &tls.Config{Certificates: s.certificates, ClientCAs: s.authorities, ClientAuth: clients, MinVersion: tls.VersionTLS12}
}

// ClientConfig reaches any node of the cluster, at whatever address.
func (s *Set) ClientConfig() *tls.Config {
	return &tls.Config{Certificates: s.certificates, RootCAs: s.authorities, ServerName: access.NodeName, MinVersion: tls.VersionTLS13}
}

// Dialer puts TLS on the connections of another.
func (s *Set) Dialer(dial rpc.Dialer) rpc.Dialer {
	config := s.ClientConfig()
	return func(ctx context.Context, address string) (net.Conn, error) {
		raw, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		conn := tls.Client(raw, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			_ = raw.Close() // the handshake's error is the cause
			if errors.As(err, new(tls.RecordHeaderError)) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
				return nil, fmt.Errorf("%s does not speak TLS; was it started with --credentials?", address)
			}
			return nil, fmt.Errorf("TLS with %s: %w", address, err)
		}
		return conn, nil
	}
}
