package s3store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/tepuidb/tepui/storage/store"
)

const (
	filesDir = "files/"
	// partBytes is all that a writer holds. With 10,000 parts a file can reach 78 GiB.
	partBytes = 8 << 20
	// abortTimeout bounds a clean-up that outlives its writer's context.
	abortTimeout = 5 * time.Second
)

// Create implements store.Store. The context covers the whole upload.
func (s *Store) Create(ctx context.Context, name string) (store.Writer, error) {
	if err := store.CheckName(name); err != nil {
		return nil, err
	}
	return &fileWriter{ctx: ctx, bucket: s.bucket, key: filesDir + name}, nil
}

// Open implements store.Store.
func (s *Store) Open(ctx context.Context, name string) (store.File, error) {
	if err := store.CheckName(name); err != nil {
		return nil, err
	}
	size, err := s.bucket.size(ctx, filesDir+name)
	if err != nil {
		return nil, err
	}
	return &file{bucket: s.bucket, key: filesDir + name, size: size}, nil
}

// List implements store.Store. An unfinished file appears once a part of it is
// in the service.
func (s *Store) List(ctx context.Context) ([]string, error) {
	uploads, err := s.bucket.uploads(ctx, filesDir)
	if err != nil {
		return nil, err
	}
	names, err := s.bucket.names(ctx, filesDir)
	if err != nil {
		return nil, err
	}
	for _, upload := range uploads {
		names = append(names, strings.TrimPrefix(upload.key, filesDir))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Delete implements store.Store. It takes uploads first, so that a Commit cannot
// slip between the two steps.
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := store.CheckName(name); err != nil {
		return err
	}
	key := filesDir + name
	uploads, err := s.bucket.uploads(ctx, key)
	if err != nil {
		return err
	}
	for _, upload := range uploads {
		if upload.key != key {
			continue
		}
		if err := s.bucket.abort(ctx, upload); err != nil {
			return err
		}
	}
	return s.bucket.remove(ctx, key)
}

// upload is an unfinished multipart upload.
type upload struct{ key, id string }

func (b bucket) uploads(ctx context.Context, keyPrefix string) ([]upload, error) {
	var (
		uploads []upload
		err     error
	)
	for info := range b.client.ListIncompleteUploads(ctx, b.name, b.prefix+keyPrefix, true) {
		err = errors.Join(err, b.explain(keyPrefix, info.Err))
		uploads = append(uploads, upload{key: strings.TrimPrefix(info.Key, b.prefix), id: info.UploadID})
	}
	return uploads, errors.Join(err, ctx.Err())
}

func (b bucket) abort(ctx context.Context, u upload) error {
	err := b.client.AbortMultipartUpload(ctx, b.name, b.prefix+u.key, u.id)
	return ignore(b.explain(u.key, err), store.ErrNotFound)
}

type fileWriter struct {
	ctx      context.Context
	bucket   bucket
	key      string
	buffer   []byte
	uploadID string // empty while the file fits one request
	parts    []minio.CompletePart
	err      error // the first failure, or that the writer is finished
}

func (w *fileWriter) Write(p []byte) (int, error) {
	written := 0
	for w.err == nil && written < len(p) {
		if len(w.buffer) == partBytes {
			w.err = w.sendPart()
			continue
		}
		n := min(len(p)-written, partBytes-len(w.buffer))
		if need := len(w.buffer) + n; need > cap(w.buffer) {
			w.buffer = append(make([]byte, 0, min(4*need, partBytes)), w.buffer...)
		}
		w.buffer = append(w.buffer, p[written:written+n]...)
		written += n
	}
	return written, w.err
}

func (w *fileWriter) sendPart() (err error) {
	b := w.bucket
	if w.uploadID == "" {
		if w.uploadID, err = b.client.NewMultipartUpload(w.ctx, b.name, b.prefix+w.key, minio.PutObjectOptions{}); err != nil {
			return b.explain(w.key, err)
		}
	}
	number := len(w.parts) + 1
	part, err := b.client.PutObjectPart(w.ctx, b.name, b.prefix+w.key, w.uploadID, number, bytes.NewReader(w.buffer), int64(len(w.buffer)),
		minio.PutObjectPartOptions{Md5Base64: contentMD5(w.buffer), DisableContentSha256: true})
	w.parts, w.buffer = append(w.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag}), w.buffer[:0]
	return b.explain(w.key, err)
}

func (w *fileWriter) Commit() error {
	defer w.Abort()
	b := w.bucket
	if w.err != nil {
		return w.err
	}
	if w.uploadID == "" {
		return b.put(w.ctx, w.key, w.buffer, overwrite)
	}
	if err := w.sendPart(); err != nil {
		return err
	}
	if _, err := b.client.CompleteMultipartUpload(w.ctx, b.name, b.prefix+w.key, w.uploadID, w.parts, minio.PutObjectOptions{}); err != nil {
		return b.explain(w.key, err)
	}
	w.uploadID = ""
	return nil
}

func (w *fileWriter) Abort() {
	if w.uploadID != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
		defer cancel()
		_ = w.bucket.abort(ctx, upload{w.key, w.uploadID}) // what stays is listed, and so swept later
	}
	w.uploadID, w.buffer, w.err = "", nil, w.bucket.explain(w.key, fs.ErrClosed)
}

type file struct {
	bucket bucket
	key    string
	size   int64
}

func (f *file) Read(ctx context.Context, offset int64, length int, scratch []byte) ([]byte, error) {
	if err := store.CheckRead(f.bucket.url(f.key), f.size, offset, length); err != nil || length == 0 {
		return nil, err
	}
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(length)-1); err != nil {
		return nil, err
	}
	data, err := f.bucket.read(ctx, f.key, options, scratch)
	if err != nil {
		return nil, err
	}
	if len(data) != length {
		return nil, f.bucket.corrupt(f.key, fmt.Sprintf("got %d of %d bytes at offset %d", len(data), length, offset))
	}
	return data, nil
}

func (f *file) Size() int64    { return f.size }
func (f *file) Resident() bool { return false }
func (f *file) Close() error   { return nil }
