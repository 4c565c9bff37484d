// Package s3store keeps a store in S3-compatible object storage, for fleets
// that share no disk. Under the URL's prefix:
//
//	FORMAT               the layout's version
//	files/NAME           a file
//	live/NAME            the log is created and not yet deleted
//	slots/NAME/N         a batch or a seal, each created only if absent
//	floors/NAME/N-P      slots before N, and positions before P, are trimmed
//	sealed/NAME          a sealer has started; kept for good
//	deleted/NAME         deletion has started; kept for good
//
// record.go draws the bytes, and docs/stores.md argues the protocol.
package s3store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	defaultEndpoint = "https://s3.amazonaws.com"
	triesPerRequest = 4
)

// Store implements store.Store.
type Store struct {
	bucket    bucket
	transport *http.Transport
}

var _ store.Store = (*Store)(nil)

// Open opens the store at s3://bucket/prefix?endpoint=URL&region=NAME, creating
// it if the bucket holds none. Credentials come from the AWS environment
// variables or the shared credentials file.
func Open(ctx context.Context, rawURL string) (*Store, error) {
	s, err := connect(rawURL)
	if err != nil {
		return nil, fmt.Errorf("open store: %w", err)
	}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open store: %w", err), s.Close())
	}
	return s, nil
}

// Close releases idle connections.
func (s *Store) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

type location struct {
	bucket, prefix, region string
	endpoint               *url.URL
}

// parseURL quotes little of the URL in its errors, which may hold a secret.
func parseURL(rawURL string) (location, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil {
		return location{}, errors.New("want a URL like s3://bucket/prefix?endpoint=http://host:port&region=name, without credentials")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return location{}, fmt.Errorf("URL parameters: %w", err)
	}
	for key := range query {
		if key != "endpoint" && key != "region" {
			return location{}, fmt.Errorf("unknown URL parameter %q: want endpoint or region", key)
		}
	}
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), defaultEndpoint))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" ||
		endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return location{}, errors.New("want an endpoint like http://host:port or https://host")
	}
	prefix := strings.Trim(u.Path, "/")
	if prefix != "" {
		prefix += "/"
	}
	region := cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"))
	return location{bucket: u.Host, prefix: prefix, region: region, endpoint: endpoint}, nil
}

func connect(rawURL string) (*Store, error) {
	at, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	creds := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if found, err := creds.GetWithContext(nil); err != nil || found.AccessKeyID == "" || found.SecretAccessKey == "" {
		return nil, errors.Join(errors.New("no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or fill in the AWS credentials file"), err)
	}
	secure := at.endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = 2 * maxPrefetch
	client, err := minio.NewCore(at.endpoint.Host, &minio.Options{
		Creds: creds, Secure: secure, Region: at.region, Transport: transport, MaxRetries: triesPerRequest,
	})
	if err != nil {
		return nil, err
	}
	return &Store{bucket: bucket{client: client, name: at.bucket, prefix: at.prefix}, transport: transport}, nil
}

// prepare reads the marker first, so that a later release's store stays untouched.
func (s *Store) prepare(ctx context.Context) error {
	marker, err := s.bucket.get(ctx, store.FormatName)
	isNew := errors.Is(err, store.ErrNotFound)
	if err == nil {
		err = store.CheckFormat(s.bucket.url(store.FormatName), marker)
	}
	if err != nil && !isNew {
		return err
	}
	if err := s.probe(ctx); err != nil || !isNew {
		return err
	}
	return ignore(s.bucket.put(ctx, store.FormatName, []byte(store.FormatMarker), ifAbsent), errTaken)
}

// probe checks create-if-absent, which is all that fences out a log's writer.
func (s *Store) probe(ctx context.Context) (err error) {
	key := "probe-" + rand.Text()
	defer func() { err = cmp.Or(err, s.bucket.remove(ctx, key)) }()
	// A retry may collide with its own first try.
	if err := ignore(s.bucket.put(ctx, key, []byte("first"), ifAbsent), errTaken); err != nil {
		return fmt.Errorf("check create-if-absent: %w", err)
	}
	second := s.bucket.put(ctx, key, []byte("second"), ifAbsent)
	kept, err := s.bucket.get(ctx, key)
	if err := cmp.Or(ignore(second, errTaken), err); err != nil {
		return fmt.Errorf("check create-if-absent: %w", err)
	}
	if second == nil || string(kept) != "first" {
		return fmt.Errorf("%s: the service does not honour create-if-absent (If-None-Match: *), so a failover could lose writes", s.bucket.url(""))
	}
	return nil
}
