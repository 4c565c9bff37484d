// Package resource is what the front ends share about the public API's
// resources: how they are named, and how they are kept in the catalog.
//
// Whatever it returns from a snapshot is shared and must not be changed. An
// unchanged record keeps its pointer, so callers may cache by it. Its errors
// are gRPC statuses in the service's wording.
package resource

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Collection is one level of the tree of resource names.
type Collection struct {
	parent   *Collection
	word     string
	syntax   *syntax
	min, max int
	// lenient collections hold ids to their syntax only at creation, because
	// emulator users name projects, instances and clusters that they never made.
	lenient bool
}

// The collections, named for the resource names that they parse.
var (
	ProjectName          = &Collection{word: "projects", lenient: true}
	LocationName         = &Collection{parent: ProjectName, word: "locations", lenient: true}
	InstanceName         = &Collection{ProjectName, "instances", instanceSyntax, 6, 33, true}
	ClusterName          = &Collection{InstanceName, "clusters", clusterSyntax, 6, 40, true}
	BackupName           = &Collection{ClusterName, "backups", tableSyntax, 1, 50, false}
	AppProfileName       = &Collection{InstanceName, "appProfiles", tableSyntax, 1, 50, false}
	LogicalViewName      = &Collection{InstanceName, "logicalViews", tableSyntax, 1, 128, false}
	MaterializedViewName = &Collection{InstanceName, "materializedViews", tableSyntax, 1, 128, false}
	TableName            = &Collection{InstanceName, "tables", tableSyntax, 1, 50, false}
	AuthorizedViewName   = &Collection{TableName, "authorizedViews", tableSyntax, 1, 50, false}
	SchemaBundleName     = &Collection{TableName, "schemaBundles", tableSyntax, 1, 50, false}
	FamilyName           = &Collection{TableName, "columnFamilies", familySyntax, 1, 64, false}
)

const (
	maxLenientID = 256
	// maxQuoted keeps an error about a huge name within a gRPC trailer.
	maxQuoted = 400
)

// Name is a parsed resource name.
type Name struct {
	// Full is the name itself, and Parent the name of the resource above.
	Full, Parent string
	// Instance is the full name of the instance; it is empty for a project.
	Instance string
	ID       string
}

// Parse checks a full resource name, such as projects/p/instances/i/tables/t.
func (c *Collection) Parse(name string) (Name, error) {
	n := Name{Full: name}
	end, problem := c.parse(&n)
	if problem == "" && end == len(name) {
		return n, nil
	}
	if problem == "" {
		problem = "Expected a name of the form " + c.form()
	}
	return Name{}, status.Errorf(codes.InvalidArgument, "When parsing '%.*s' : %s", maxQuoted, name, problem)
}

// parse reads the levels down to c and returns where they end, which is -1 if
// the name has another shape, or else what is wrong with an id.
func (c *Collection) parse(n *Name) (end int, problem string) {
	start := 0
	if c.parent != nil {
		if end, problem = c.parent.parse(n); end < 0 || problem != "" {
			return end, problem
		}
		n.Parent, start = n.Full[:end], min(end+1, len(n.Full))
	}
	word, rest, ok := strings.Cut(n.Full[start:], "/")
	if !ok || word != c.word {
		return -1, ""
	}
	n.ID, _, _ = strings.Cut(rest, "/")
	end = start + len(word) + 1 + len(n.ID)
	if c == InstanceName {
		n.Instance = n.Full[:end]
	}
	if c.lenient {
		return end, c.lengthProblem(n.ID, 1, maxLenientID)
	}
	return end, c.problem(n.ID)
}

func (c *Collection) form() string {
	if c.parent == nil {
		return c.word + "/*"
	}
	return c.parent.form() + "/" + c.word + "/*"
}

// CheckID checks the id of a resource to be created, or of a column family.
func (c *Collection) CheckID(id string) error {
	if problem := c.problem(id); problem != "" {
		return status.Error(codes.InvalidArgument, problem)
	}
	return nil
}

func (c *Collection) problem(id string) string {
	if problem := c.lengthProblem(id, c.min, c.max); problem != "" || c.syntax.matches(id) {
		return problem
	}
	return fmt.Sprintf("Invalid id for collection %s : Should match %s but found '%s'", c.word, c.syntax.pattern, id)
}

func (c *Collection) lengthProblem(id string, least, most int) string {
	if least <= len(id) && len(id) <= most {
		return ""
	}
	return fmt.Sprintf("Invalid id for collection %s : Length should be between [%d,%d], but found %d '%.*s'",
		c.word, least, most, len(id), maxQuoted, id)
}

// Child checks the parent and id of a create request, and joins them.
func (c *Collection) Child(parent, id string) (Name, error) {
	if _, err := c.parent.Parse(parent); err != nil {
		return Name{}, err
	}
	if err := c.CheckID(id); err != nil {
		return Name{}, err
	}
	return c.Parse(c.Join(parent, id))
}

// Join is the full name of id under parent. With an empty id it is the prefix
// of all such names.
func (c *Collection) Join(parent, id string) string { return parent + "/" + c.word + "/" + id }

// ID is the last part of a full name.
func ID(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// CollectionOf is the last collection in a full name.
func CollectionOf(name string) string { return ID(name[:max(strings.LastIndexByte(name, '/'), 0)]) }
