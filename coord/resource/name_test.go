package resource

import (
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	const instance = "projects/{{projectId}}/instances/dev"
	got, err := AuthorizedViewName.Parse(instance + "/tables/t/authorizedViews/v")
	want := Name{Full: instance + "/tables/t/authorizedViews/v", Parent: instance + "/tables/t", Instance: instance, ID: "v"}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for name, phrase := range map[string]string{
		"":                                 "Expected a name of the form projects/*/instances/*/tables/*",
		instance:                           "Expected a name",
		instance + "/":                     "Expected a name",
		instance + "/tables":               "Expected a name",
		instance + "/tables/t/":            "Expected a name",
		instance + "/materializedViews/t":  "Expected a name",
		instance + "/tables/":              "Length should be between [1,50], but found 0 ''",
		"projects//instances/dev/tables/t": "Invalid id for collection projects",
		instance + "/tables/-t":            "Invalid id for collection tables : Should match [_a-zA-Z0-9][-_.a-zA-Z0-9]* but found '-t'",
		instance + "/tables/" + strings.Repeat("t", 1<<20): "but found 1048576",
	} {
		_, err := TableName.Parse(name)
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), phrase) || len(err.Error()) > 2000 {
			t.Errorf("Parse(%.80q) = %.300v, want a short INVALID_ARGUMENT with %q", name, err, phrase)
		}
	}
}

func TestIDsFollowThePatternThatErrorsQuote(t *testing.T) {
	for _, c := range []*Collection{InstanceName, ClusterName, TableName, FamilyName} {
		pattern := regexp.MustCompile("^" + c.syntax.pattern + "$")
		rapid.Check(t, func(t *rapid.T) {
			id := rapid.StringMatching(`[-a_Z.7/é]?[az0-]{0,66}[-a_Z.7 ]?`).Draw(t, "id")
			want := pattern.MatchString(id) && c.min <= len(id) && len(id) <= c.max
			if err := c.CheckID(id); (err == nil) != want {
				t.Fatalf("%s: CheckID(%q) = %v", c.word, id, err)
			}
		})
	}
}
