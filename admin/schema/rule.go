// Package schema checks the schemas that the admin API receives, and translates
// those that the engine acts on: garbage-collection rules, value types, row key
// schemas and schema bundles. Its errors are gRPC statuses.
package schema

import (
	"math"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tepuidb/tepui/coord/catalog"
)

const maxRuleBytes = 500

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// Rule translates a garbage-collection rule. One that can collect nothing is nil.
func Rule(rule *adminpb.GcRule) (*catalog.Rule, error) {
	if size := proto.Size(rule); size > maxRuleBytes {
		return nil, invalid("Error in field 'gc_rule' : must serialize to at most %d bytes, but takes %d", maxRuleBytes, size)
	}
	return translate(rule)
}

func translate(rule *adminpb.GcRule) (*catalog.Rule, error) {
	switch r := rule.GetRule().(type) {
	case *adminpb.GcRule_MaxNumVersions:
		if r.MaxNumVersions < 1 {
			return nil, invalid("Error in field 'max_num_versions' : must be at least 1, but got %d", r.MaxNumVersions)
		}
		return &catalog.Rule{MaxVersions: int(r.MaxNumVersions)}, nil
	case *adminpb.GcRule_MaxAge:
		if !r.MaxAge.IsValid() || r.MaxAge.AsDuration() < time.Millisecond {
			return nil, invalid("Error in field 'max_age' : must be a duration of at least 1 millisecond")
		}
		return &catalog.Rule{MaxAge: r.MaxAge.AsDuration().Truncate(time.Microsecond)}, nil
	case *adminpb.GcRule_Union_:
		members, err := translateAll(r.Union.GetRules())
		if len(members) == 0 {
			return nil, err
		}
		return &catalog.Rule{Union: members}, nil
	case *adminpb.GcRule_Intersection_:
		members, err := translateAll(r.Intersection.GetRules())
		// One member that keeps everything makes the intersection do so.
		if len(members) == 0 || len(members) < len(r.Intersection.GetRules()) {
			return nil, err
		}
		return &catalog.Rule{Intersection: members}, nil
	}
	return nil, nil
}

// translateAll leaves out the rules that collect nothing.
func translateAll(rules []*adminpb.GcRule) (members []catalog.Rule, err error) {
	for _, rule := range rules {
		member, err := translate(rule)
		if err != nil {
			return nil, err
		}
		if member != nil {
			members = append(members, *member)
		}
	}
	return members, nil
}

// RuleProto is the reverse of Rule.
func RuleProto(rule *catalog.Rule) *adminpb.GcRule {
	switch {
	case rule == nil:
		return nil
	case rule.MaxVersions > 0:
		return &adminpb.GcRule{Rule: &adminpb.GcRule_MaxNumVersions{MaxNumVersions: int32(rule.MaxVersions)}}
	case rule.MaxAge > 0:
		return &adminpb.GcRule{Rule: &adminpb.GcRule_MaxAge{MaxAge: durationpb.New(rule.MaxAge)}}
	case len(rule.Union) > 0:
		return &adminpb.GcRule{Rule: &adminpb.GcRule_Union_{Union: &adminpb.GcRule_Union{Rules: ruleProtos(rule.Union)}}}
	}
	return &adminpb.GcRule{Rule: &adminpb.GcRule_Intersection_{
		Intersection: &adminpb.GcRule_Intersection{Rules: ruleProtos(rule.Intersection)},
	}}
}

func ruleProtos(rules []catalog.Rule) []*adminpb.GcRule {
	protos := make([]*adminpb.GcRule, len(rules))
	for i := range rules {
		protos[i] = RuleProto(&rules[i])
	}
	return protos
}

// forever is the AgeLimit of a rule that age alone never satisfies.
const forever = time.Duration(math.MaxInt64)

// AgeLimit is the age at which a rule collects a cell whatever its version.
func AgeLimit(rule *catalog.Rule) time.Duration {
	switch {
	case rule == nil || rule.MaxVersions > 0:
		return forever
	case len(rule.Union) > 0:
		limit := forever
		for i := range rule.Union {
			limit = min(limit, AgeLimit(&rule.Union[i]))
		}
		return limit
	}
	limit := rule.MaxAge
	for i := range rule.Intersection {
		limit = max(limit, AgeLimit(&rule.Intersection[i]))
	}
	return limit
}
