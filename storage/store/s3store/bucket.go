package s3store

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	// keysPerRequest is the most that one listing returns.
	keysPerRequest = 1000
	conflictPause  = 50 * time.Millisecond
)

// errTaken means that a create-if-absent found an object there.
var errTaken = errors.New("already exists")

// bucket makes the service's calls. Its keys are relative to the store's prefix.
type bucket struct {
	client       *minio.Core
	name, prefix string
}

func (b bucket) url(key string) string { return "s3://" + b.name + "/" + b.prefix + key }

// explain names the object, and marks the errors that callers act on.
func (b bucket) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchKey || response.Code == minio.NoSuchUpload:
		err = store.ErrNotFound
	case response.StatusCode == http.StatusPreconditionFailed:
		err = errTaken
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		err = fmt.Errorf("cut short: %w", store.ErrCorrupt)
	case response.StatusCode == http.StatusInsufficientStorage || strings.HasSuffix(response.Code, "QuotaExceeded"):
		err = fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return fmt.Errorf("%s: %w", b.url(key), err)
}

func (b bucket) corrupt(key, what string) error {
	return fmt.Errorf("%s: %s: %w", b.url(key), what, store.ErrCorrupt)
}

// ignore drops an error that means the work was already done.
func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

type putMode int

const (
	overwrite putMode = iota
	ifAbsent
)

// put always sends one request, since a multipart upload would lose the condition.
func (b bucket) put(ctx context.Context, key string, data []byte, mode putMode) error {
	options := minio.PutObjectOptions{DisableContentSha256: true}
	if mode == ifAbsent {
		options.SetMatchETagExcept("*")
	}
	for try := 1; ; try++ {
		_, err := b.client.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(data), int64(len(data)), contentMD5(data), "", options)
		// Creators that overlap can get 409, which the library does not retry.
		if minio.ToErrorResponse(err).StatusCode != http.StatusConflict || try == triesPerRequest {
			return b.explain(key, err)
		}
		time.Sleep(conflictPause)
	}
}

// contentMD5 lets the service refuse bytes that were damaged on the way.
func contentMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (b bucket) get(ctx context.Context, key string) ([]byte, error) {
	return b.read(ctx, key, minio.GetObjectOptions{}, nil)
}

// read returns a response's body, in scratch if it fits.
func (b bucket) read(ctx context.Context, key string, options minio.GetObjectOptions, scratch []byte) ([]byte, error) {
	body, info, _, err := b.client.GetObject(ctx, b.name, b.prefix+key, options)
	if err != nil {
		return nil, b.explain(key, err)
	}
	defer body.Close()
	if info.Size < 0 || info.Size > maxObjectBytes {
		return nil, fmt.Errorf("%s: the service announced %d bytes", b.url(key), info.Size)
	}
	data := slices.Grow(scratch[:0], int(info.Size))[:info.Size]
	_, err = io.ReadFull(body, data)
	return data, b.explain(key, err)
}

func (b bucket) size(ctx context.Context, key string) (int64, error) {
	info, err := b.client.StatObject(ctx, b.name, b.prefix+key, minio.StatObjectOptions{})
	return info.Size, b.explain(key, err)
}

func (b bucket) exists(ctx context.Context, key string) (bool, error) {
	_, err := b.size(ctx, key)
	return err == nil, ignore(err, store.ErrNotFound)
}

func (b bucket) remove(ctx context.Context, key string) error {
	err := b.client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{})
	return ignore(b.explain(key, err), store.ErrNotFound)
}

type object struct {
	name string // the key without its directory
	size int64
}

// objects yields, in order, those in a directory whose names follow after.
func (b bucket) objects(ctx context.Context, dir, after string, pageSize int) iter.Seq2[object, error] {
	options := minio.ListObjectsOptions{Prefix: b.prefix + dir, Recursive: true, MaxKeys: pageSize}
	if after != "" {
		options.StartAfter = options.Prefix + after
	}
	return func(yield func(object, error) bool) {
		for info := range b.client.ListObjectsIter(ctx, b.name, options) {
			if !yield(object{strings.TrimPrefix(info.Key, options.Prefix), info.Size}, b.explain(dir, info.Err)) {
				return
			}
		}
		// The library ends a cancelled listing as if it were complete.
		if err := ctx.Err(); err != nil {
			yield(object{}, err)
		}
	}
}

func (b bucket) names(ctx context.Context, dir string) ([]string, error) {
	var names []string
	for o, err := range b.objects(ctx, dir, "", keysPerRequest) {
		if err != nil {
			return nil, err
		}
		names = append(names, o.name)
	}
	return names, nil
}

// removeAfter deletes the objects in a directory whose names follow after.
func (b bucket) removeAfter(ctx context.Context, dir, after string) error {
	var listErr, removeErr error
	doomed := func(yield func(minio.ObjectInfo) bool) {
		for o, err := range b.objects(ctx, dir, after, keysPerRequest) {
			if listErr = err; err != nil || !yield(minio.ObjectInfo{Key: b.prefix + dir + o.name}) {
				return
			}
		}
	}
	results, err := b.client.RemoveObjectsWithIter(ctx, b.name, doomed, minio.RemoveObjectsOptions{})
	if err != nil {
		return b.explain(dir, err)
	}
	for result := range results {
		if result.Err != nil {
			removeErr = b.explain(dir, result.Err)
		}
	}
	return errors.Join(listErr, removeErr, ctx.Err())
}
