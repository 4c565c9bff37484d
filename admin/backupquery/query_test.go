package backupquery_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tepuidb/tepui/admin/backupquery"
)

func backups() []*adminpb.Backup {
	on := func(day int) *timestamppb.Timestamp {
		return timestamppb.New(time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC))
	}
	return []*adminpb.Backup{
		{Name: "a", SourceTable: "tables/Prod", State: adminpb.Backup_READY, SizeBytes: 9, StartTime: on(2), EndTime: on(3), ExpireTime: on(20)},
		{Name: "ab", SourceTable: "tables/prod", State: adminpb.Backup_CREATING, SizeBytes: 10, StartTime: on(3), EndTime: on(4), ExpireTime: on(10)},
		{Name: "c", SourceTable: "tables/test", State: adminpb.Backup_READY, SizeBytes: 1000, StartTime: on(1), EndTime: on(2), ExpireTime: on(10)},
	}
}

func names(list []*adminpb.Backup) string {
	var all []string
	for _, b := range list {
		all = append(all, b.Name)
	}
	return strings.Join(all, " ")
}

func TestFilter(t *testing.T) {
	for filter, want := range map[string]string{
		``:                                      "a ab c",
		`name:a`:                                "a ab",
		`name = "A"`:                            "a",
		`name != 'a'`:                           "ab c",
		`SOURCE_TABLE:PROD`:                     "a ab",
		`state:creating`:                        "ab",
		`size_bytes > 9`:                        "ab c",
		`size_bytes<=10`:                        "a ab",
		`start_time < "2030-01-02T00:00:00Z"`:   "c",
		`end_time >= 2030-01-03T01:00:00+01:00`: "a ab",
		`name:a state:READY`:                    "a",
		`name:a AND NOT state:READY`:            "ab",
		`name:c OR name:ab AND size_bytes<99`:   "ab",
		`name:c or (name:ab and size_bytes<99)`: "ab c",
		`(name:a) AND (expire_time > "2030-01-15T00:00:00Z")`: "a",
	} {
		passes, err := backupquery.Filter(filter)
		if err != nil {
			t.Errorf("%s: %v", filter, err)
		} else if got := names(slices.DeleteFunc(backups(), func(b *adminpb.Backup) bool { return !passes(b) })); got != want {
			t.Errorf("%s: got %q, want %q", filter, got, want)
		}
	}
	for _, filter := range []string{
		`name`, `name:`, `colour:red`, `(name:a`, `name:a)`, `name:a AND`, `name:a OR`, `NOT`, `()`, `name:"a`, `name ~ a`,
		`size_bytes > big`, `start_time < yesterday`, strings.Repeat("(", 1<<20),
	} {
		if _, err := backupquery.Filter(filter); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%.40s: got %v, want INVALID_ARGUMENT", filter, err)
		}
	}
}

func TestOrder(t *testing.T) {
	for orderBy, want := range map[string]string{
		"":                              "ab a c",
		"name":                          "a ab c",
		"name desc":                     "c ab a",
		"size_bytes  DESC":              "c ab a",
		"expire_time":                   "ab c a",
		" expire_time asc , name desc ": "c ab a",
	} {
		key, err := backupquery.Order(orderBy)
		if err != nil {
			t.Fatalf("%q: %v", orderBy, err)
		}
		list := backups()
		slices.SortFunc(list, func(a, b *adminpb.Backup) int { return strings.Compare(key(a), key(b)) })
		if got := names(list); got != want {
			t.Errorf("%q: got %q, want %q", orderBy, got, want)
		}
	}
	for _, orderBy := range []string{"colour", "name up", "name,", strings.Repeat("name,", 100) + "name"} {
		if _, err := backupquery.Order(orderBy); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%.40q: got %v, want INVALID_ARGUMENT", orderBy, err)
		}
	}
}
