package modeltest

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
)

func (r *rig) blockBytesRead() float64 {
	req, err := http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+r.node.Addr()+"/metrics", nil)
	r.must(err)
	response, err := http.DefaultClient.Do(req)
	r.must(err)
	text, err := io.ReadAll(response.Body)
	r.must(err)
	r.must(response.Body.Close())
	bytes, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^tepui_block_read_bytes_total (.*)`).FindStringSubmatch(string(text))[1], 64)
	r.must(err)
	return bytes
}

func TestAReadTouchesOnlyTheGroupsThatItNeeds(t *testing.T) {
	const rows, pageBytes = 100, 5000
	r := newRig(t, server.Config{})
	r.createTable(map[string]*adminpb.ColumnFamily{"language": {}, "page": {}})
	r.alter(func(table *catalog.Table) {
		table.Groups = []catalog.Group{{Name: "pages", Compression: "none"}}
		table.Family("page").Group = "pages"
	})
	set := func(family, value string) *pb.Mutation {
		return &pb.Mutation{Mutation: &pb.Mutation_SetCell_{SetCell: &pb.Mutation_SetCell{FamilyName: family, Value: []byte(value)}}}
	}
	for i := range rows {
		mutations := []*pb.Mutation{set("language", "en"), set("page", strings.Repeat("x", pageBytes))}
		_, err := r.data.MutateRow(r.ctx, &pb.MutateRowRequest{TableName: tableName, RowKey: fmt.Append(nil, i), Mutations: mutations})
		r.must(err)
	}
	r.must(r.node.Tables().Flush(r.ctx, r.table().ID))
	scan := func(family string) float64 {
		before := r.blockBytesRead()
		filter := &pb.RowFilter{Filter: &pb.RowFilter_FamilyNameRegexFilter{FamilyNameRegexFilter: family}}
		if got := r.read(&pb.ReadRowsRequest{TableName: tableName, Filter: filter}); len(got) != rows {
			t.Fatalf("%s: %d rows", family, len(got))
		}
		return r.blockBytesRead() - before
	}
	if small, large := scan("language"), scan("page"); small > pageBytes || large < rows*pageBytes {
		t.Errorf("read %v bytes for the languages and %v for the pages", small, large)
	}
}
