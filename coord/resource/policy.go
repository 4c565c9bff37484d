package resource

import "cloud.google.com/go/iam/apiv1/iampb"

// The IAM policies, which package access enforces.
var (
	// InstancePolicies are those of the server, projects, instances and SQL views, by name.
	InstancePolicies = Messages[iampb.Policy]("instancePolicies")
	// TablePolicies are keyed by the TableKey of a table and a full name: its
	// own, or that of the backup it holds, an authorized view or a schema bundle.
	TablePolicies = Messages[iampb.Policy]("tablePolicies")
)
