package backupquery

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
)

// Order turns an order_by into a function that gives each backup a distinct
// key, such that the keys ascend in that order.
func Order(orderBy string) (func(*adminpb.Backup) string, error) {
	type term struct {
		field
		descending bool
	}
	var terms []term
	for text := range strings.SplitSeq(cmp.Or(strings.TrimSpace(orderBy), "start_time desc"), ",") {
		if len(terms) == len(fields) {
			return nil, invalid("order_by", errors.New("more terms than there are fields"))
		}
		name, direction, _ := strings.Cut(strings.TrimSpace(text), " ")
		f, err := findField(name)
		if err != nil {
			return nil, invalid("order_by", err)
		}
		direction = strings.ToLower(strings.TrimSpace(direction))
		if direction != "" && direction != "asc" && direction != "desc" {
			return nil, invalid("order_by", fmt.Errorf("expected asc or desc, but found '%s'", direction))
		}
		terms = append(terms, term{f, direction == "desc"})
	}
	return func(backup *adminpb.Backup) string {
		var key []byte
		for _, t := range terms {
			start := len(key)
			key = append(append(key, t.key(backup)...), 0) // a prefix sorts first
			for i := start; t.descending && i < len(key); i++ {
				key[i] = ^key[i]
			}
		}
		return string(key) + backup.GetName()
	}, nil
}
