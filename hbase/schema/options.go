package schema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/hbase/exception"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/storage/sstable"
)

const (
	// unlimited is no limit on versions, or on age.
	unlimited = math.MaxInt32
	// groupPrefix starts the names of the locality groups that descriptors make.
	groupPrefix = "hbase-"

	defaultBlockBytes = 64 << 10
	minBlockBytes     = 1 << 10
	maxBlockBytes     = 16 << 20
)

// Each of HBase's algorithms becomes the nearer of ours, fast or dense.
var (
	compressions = map[string]string{
		"NONE": "none", "SNAPPY": "snappy", "LZ4": "snappy", "LZO": "snappy",
		"ZSTD": "zstd", "GZ": "zstd", "BZIP2": "zstd", "LZMA": "zstd", "BROTLI": "zstd",
	}
	blooms     = map[string]string{"NONE": "none", "ROW": "row", "ROWCOL": "column", "ROWPREFIX_FIXED_LENGTH": "row"}
	bloomNames = map[string]string{"none": "NONE", "row": "ROW", "column": "ROWCOL"}
)

// options is the attributes of a family that the engine acts on.
type options struct {
	retention
	// storage has no Name, and no field left to its default.
	storage catalog.Group
}

type retention struct{ versions, minVersions, ttlSeconds int }

func parseOptions(f *pb.ColumnFamilySchema) (o options, err error) {
	refuse := func(name, want string) {
		err = exception.DoNotRetry.New("%s of the column family %.200s must be %s", name, f.Name, want)
	}
	number := func(name string, absent, least, most int) int {
		n, parseErr := strconv.Atoi(cmp.Or(attribute(f.Attributes, name), strconv.Itoa(absent)))
		if parseErr != nil || n < least || n > most {
			refuse(name, fmt.Sprintf("a number from %d to %d", least, most))
		}
		return n
	}
	choice := func(name, absent string, choices map[string]string) string {
		chosen := choices[strings.ToUpper(cmp.Or(attribute(f.Attributes, name), absent))]
		if chosen == "" {
			refuse(name, "one of HBase's choices, such as "+absent)
		}
		return chosen
	}
	o.versions, o.ttlSeconds = number("VERSIONS", 1, 1, unlimited), number("TTL", unlimited, 1, unlimited)
	o.minVersions = number("MIN_VERSIONS", 0, 0, max(o.versions, 0))
	if o.ttlSeconds == unlimited {
		o.minVersions = 0 // it holds back nothing but the TTL
	}
	o.storage = catalog.Group{
		Compression: choice("COMPRESSION", "NONE", compressions),
		BlockBytes:  number("BLOCKSIZE", defaultBlockBytes, minBlockBytes, maxBlockBytes),
		Bloom:       choice("BLOOMFILTER", "ROW", blooms),
		InMemory:    isTrue(attribute(f.Attributes, "IN_MEMORY")),
	}
	switch {
	case !strings.EqualFold(cmp.Or(attribute(f.Attributes, "KEEP_DELETED_CELLS"), "false"), "false"):
		err = exception.Unsupported("KEEP_DELETED_CELLS")
	case attribute(f.Attributes, "ENCRYPTION") != "":
		err = exception.Unsupported("the ENCRYPTION of column families")
	}
	return o, err
}

func (r retention) rule() *catalog.Rule {
	var rules []catalog.Rule
	if r.versions != unlimited {
		rules = append(rules, catalog.Rule{MaxVersions: r.versions})
	}
	if r.ttlSeconds != unlimited {
		old := catalog.Rule{MaxAge: time.Duration(r.ttlSeconds) * time.Second}
		if r.minVersions > 0 {
			old = catalog.Rule{Intersection: []catalog.Rule{old, {MaxVersions: r.minVersions}}}
		}
		rules = append(rules, old)
	}
	switch len(rules) {
	case 0:
		return nil
	case 1:
		return &rules[0]
	}
	return &catalog.Rule{Union: rules}
}

// retentionOf is exact for what rule makes, and approximate for other trees.
func retentionOf(rule *catalog.Rule) retention {
	r := retention{versions: unlimited, ttlSeconds: unlimited}
	switch {
	case rule == nil:
	case rule.MaxVersions > 0:
		r.versions = min(rule.MaxVersions, unlimited)
	case rule.MaxAge > 0:
		r.ttlSeconds = int(min(math.Ceil(rule.MaxAge.Seconds()), unlimited))
	case len(rule.Union) > 0:
		for i := range rule.Union {
			member := retentionOf(&rule.Union[i])
			if r.versions = min(r.versions, member.versions); member.ttlSeconds < r.ttlSeconds {
				r.ttlSeconds, r.minVersions = member.ttlSeconds, member.minVersions
			}
		}
	case len(rule.Intersection) > 0:
		r.versions, r.ttlSeconds = 0, 0
		for i := range rule.Intersection {
			member := retentionOf(&rule.Intersection[i])
			if r.versions = max(r.versions, member.versions); member.ttlSeconds == unlimited {
				r.minVersions = max(r.minVersions, member.versions)
			} else {
				r.ttlSeconds, r.minVersions = max(r.ttlSeconds, member.ttlSeconds), max(r.minVersions, member.minVersions)
			}
		}
		if r.ttlSeconds == 0 || r.ttlSeconds == unlimited {
			r.ttlSeconds, r.minVersions = unlimited, 0
		}
	}
	r.minVersions = min(r.minVersions, r.versions)
	return r
}

func optionsOf(table *catalog.Table, family *catalog.Family) options {
	storage, blockBytes := table.Group(family.GroupName()), sstable.BlockBytes
	if storage.Compression == "zstd" {
		blockBytes = sstable.ZstdBlockBytes
	}
	storage.Name, storage.BlockBytes = "", cmp.Or(storage.BlockBytes, blockBytes)
	storage.Compression, storage.Bloom = cmp.Or(storage.Compression, "snappy"), cmp.Or(storage.Bloom, "row")
	return options{retentionOf(family.Rule()), storage}
}

// amend rewrites those of a family's attributes that disagree with o.
func (o options) amend(f *pb.ColumnFamilySchema) {
	given, _ := parseOptions(f) // it was checked when it was given
	set := func(differs bool, name, value string) {
		if differs {
			f.Attributes = slices.DeleteFunc(f.Attributes, func(pair *pb.BytesBytesPair) bool { return string(pair.First) == name })
			f.Attributes = append(f.Attributes, &pb.BytesBytesPair{First: []byte(name), Second: []byte(value)})
		}
	}
	set(o.versions != given.versions, "VERSIONS", strconv.Itoa(o.versions))
	set(o.retention != given.retention, "MIN_VERSIONS", strconv.Itoa(o.minVersions))
	set(o.ttlSeconds != given.ttlSeconds, "TTL", strconv.Itoa(o.ttlSeconds))
	set(o.storage.Compression != given.storage.Compression, "COMPRESSION", strings.ToUpper(o.storage.Compression))
	set(o.storage.BlockBytes != given.storage.BlockBytes, "BLOCKSIZE", strconv.Itoa(o.storage.BlockBytes))
	set(o.storage.Bloom != given.storage.Bloom, "BLOOMFILTER", bloomNames[o.storage.Bloom])
	set(o.storage.InMemory != given.storage.InMemory, "IN_MEMORY", strconv.FormatBool(o.storage.InMemory))
}

// joinGroup puts a family in the group of those that have the same settings.
func joinGroup(table *catalog.Table, family *catalog.Family, group catalog.Group) {
	group.Name = fmt.Sprintf("%s%s-%d-%s", groupPrefix, group.Compression, group.BlockBytes, group.Bloom)
	if group.InMemory {
		group.Name += "-memory"
	}
	family.Group = group.Name
	table.Groups = append(slices.DeleteFunc(table.Groups, func(g catalog.Group) bool { return g.Name == group.Name }), group)
}
