package bttest_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/tepuidb/tepui/server/bttest"
)

func (b *bench) roundTrip() {
	b.t.Helper()
	b.create("t", bigtable.NoGcPolicy())
	keys := b.fill(2)
	expect(b.t, b.keys(b.table), keys...)
}

func TestHundredsInParallel(t *testing.T) {
	var all sync.WaitGroup
	for i := range 200 {
		all.Go(func() {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				s := bttest.Start(t, bttest.Options{})
				connect(t, s, s.Dial(t)).roundTrip()
			})
		})
	}
	all.Wait()
}

func TestUnixSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	s, err := bttest.NewServer(path)
	if err != nil {
		t.Fatal(err)
	}
	connect(t, s, s.Dial(t)).roundTrip()
	s.Close()
	s.Close()
	if _, err := os.Stat(path); err == nil {
		t.Error("the socket is still there")
	}
}

func TestListenerStaysOpen(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, options := range [][]grpc.ServerOption{nil, {grpc.MaxConcurrentStreams(8)}, nil} {
		s, err := bttest.NewServerWithListener(listener, options...)
		if err != nil {
			t.Fatal(err)
		}
		connect(t, s, s.Dial(t)).roundTrip()
		s.Close()
	}
}

func dial(t *testing.T, target string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+target, options...)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestListenerInMemory(t *testing.T) {
	listener := bufconn.Listen(1 << 20)
	defer listener.Close()
	s, err := bttest.NewServerWithListener(listener)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	connect(t, s, dial(t, s.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))).roundTrip()
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate
	donor.Close()
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	s := bttest.Start(t, bttest.Options{GRPC: []grpc.ServerOption{grpc.Creds(credentials.NewServerTLSFromCert(&donor.TLS.Certificates[0]))}})
	connect(t, s, dial(t, s.Addr, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})))).roundTrip()
}

// renamingStream changes the keys of the rows that are read.
type renamingStream struct{ grpc.ServerStream }

func (s renamingStream) SendMsg(m any) error {
	for _, chunk := range m.(*bigtablepb.ReadRowsResponse).Chunks {
		chunk.RowKey = append(chunk.RowKey, '!')
	}
	return s.ServerStream.SendMsg(m)
}

func TestInterceptorsSeeGeneratedTypes(t *testing.T) {
	b := start(t, bttest.Options{GRPC: []grpc.ServerOption{
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if write, ok := request.(*bigtablepb.MutateRowRequest); ok {
				write.RowKey = append([]byte("seen-"), write.RowKey...)
			}
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return handle(server, renamingStream{stream})
		}),
	}})
	b.must(b.table.Apply(t.Context(), "a", set(1000, "v")))
	expect(t, b.keys(b.table), "seen-a!")
	if _, err := b.client.Open("absent").ReadRow(t.Context(), "a"); status.Code(err) != codes.NotFound {
		t.Errorf("reading an absent table: %v", err)
	}
}

func BenchmarkNewServer(b *testing.B) {
	for b.Loop() {
		s, err := bttest.NewServer("127.0.0.1:0")
		if err != nil {
			b.Fatal(err)
		}
		b.StopTimer()
		s.Close()
		b.StartTimer()
	}
}

func BenchmarkRestore(b *testing.B) {
	for _, rows := range []int{100, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			s := start(b, bttest.Options{})
			s.fill(rows)
			s.must(s.Save(b.Context(), "full"))
			for b.Loop() {
				s.must(s.Restore(b.Context(), "full"))
			}
		})
	}
}
