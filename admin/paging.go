package admin

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"
)

// maxPageBytes keeps a page under the 4 MiB that some clients can receive. No
// count caps a page, because several of the Go client's lists read only one.
const maxPageBytes = 3 << 20

// listing is a request for one page of a list.
type listing struct {
	// query is whatever chooses and orders the items. A token is good for no other.
	query string
	size  int32
	token string
	// resizable lets a later page ask for another size than the first did.
	resizable bool
}

type listRequest interface {
	GetParent() string
	GetPageSize() int32
	GetPageToken() string
}

func listingOf(req listRequest) listing {
	return listing{query: req.GetParent(), size: req.GetPageSize(), token: req.GetPageToken()}
}

// cursor is the content of a page token. It holds a key, not a position, so
// that a caller who deletes while listing skips nothing.
type cursor struct {
	Query uint64
	Size  int32
	After []byte
}

func (l listing) cursor() (cursor, error) {
	first := cursor{Query: xxhash.Sum64String(l.query), Size: l.size}
	if l.size < 0 {
		return first, badField("page_size", "must not be negative")
	}
	if l.token == "" {
		return first, nil
	}
	var c cursor
	text, err := base64.RawURLEncoding.DecodeString(l.token)
	if err != nil || json.Unmarshal(text, &c) != nil || c.Query != first.Query {
		return c, badField("page_token", "is not a token that this list returned")
	}
	if l.size != 0 && l.size != c.Size && !l.resizable {
		return c, badField("page_size", "must be unset, or %d as for the first page", c.Size)
	}
	c.Size = cmp.Or(l.size, c.Size)
	return c, nil
}

// page picks the requested items, which must ascend by key, and the next token.
func page[M proto.Message](l listing, items iter.Seq[M], key func(M) string) (picked []M, next string, err error) {
	c, err := l.cursor()
	if err != nil {
		return nil, "", err
	}
	after, bytes := string(c.After), 0
	for item := range items {
		if key(item) <= after {
			continue
		}
		bytes += proto.Size(item)
		if n := len(picked); n > 0 && (n == int(c.Size) || bytes > maxPageBytes) {
			c.After = []byte(key(picked[n-1]))
			text, err := json.Marshal(c)
			return picked, base64.RawURLEncoding.EncodeToString(text), err
		}
		picked = append(picked, item)
	}
	return picked, "", nil
}

// pageUnsorted is page for items in any order, which it sorts in place.
func pageUnsorted[M interface {
	proto.Message
	comparable
}](l listing, items []M, key func(M) string) ([]M, string, error) {
	keys := make(map[M]string, len(items))
	for _, item := range items {
		keys[item] = key(item)
	}
	slices.SortFunc(items, func(a, b M) int { return cmp.Compare(keys[a], keys[b]) })
	return page(l, slices.Values(items), func(item M) string { return keys[item] })
}

func mapped[A, B any](items iter.Seq[A], convert func(A) B) iter.Seq[B] {
	return func(yield func(B) bool) {
		for item := range items {
			if !yield(convert(item)) {
				return
			}
		}
	}
}

func filtered[T any](items iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if keep(item) && !yield(item) {
				return
			}
		}
	}
}
