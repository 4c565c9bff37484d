package fault

import (
	"bytes"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tepuidb/tepui/coord/resource"
)

// Services are those of the public APIs, to whose methods rules apply.
func Services() []protoreflect.ServiceDescriptor {
	return []protoreflect.ServiceDescriptor{
		bigtablepb.File_google_bigtable_v2_bigtable_proto.Services().Get(0),
		adminpb.File_google_bigtable_admin_v2_bigtable_table_admin_proto.Services().Get(0),
		adminpb.File_google_bigtable_admin_v2_bigtable_instance_admin_proto.Services().Get(0),
		longrunningpb.File_google_longrunning_operations_proto.Services().Get(0),
	}
}

func findMethod(name string) protoreflect.MethodDescriptor {
	for _, service := range Services() {
		for i := range service.Methods().Len() {
			if m := service.Methods().Get(i); strings.EqualFold(string(m.Name()), name) {
				return m
			}
		}
	}
	return nil
}

// methodAt finds the method of a gRPC path, or returns nil if it is not public.
func methodAt(path string) protoreflect.MethodDescriptor {
	serviceName, name, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	for _, service := range Services() {
		if string(service.FullName()) == serviceName {
			return service.Methods().ByName(protoreflect.Name(name))
		}
	}
	return nil
}

// tableOf is the full name of the table that a request is about, or a part of.
func tableOf(request proto.Message) string {
	var name string
	switch r := request.(type) {
	case interface {
		GetParent() string
		GetTableId() string
	}:
		return resource.TableName.Join(r.GetParent(), r.GetTableId())
	case *adminpb.UpdateTableRequest:
		return r.GetTable().GetName()
	case *adminpb.CreateBackupRequest:
		return r.GetBackup().GetSourceTable()
	default:
		m := request.ProtoReflect()
		for _, field := range []protoreflect.Name{"table_name", "authorized_view_name", "name", "parent", "resource"} {
			if f := m.Descriptor().Fields().ByName(field); f != nil && name == "" {
				name = m.Get(f).String()
			}
		}
	}
	const tableParts = 6
	if parts := strings.SplitN(name, "/", tableParts+1); len(parts) >= tableParts && parts[4] == "tables" {
		return strings.Join(parts[:tableParts], "/")
	}
	return ""
}

func (a *armed) chooses(method, table string, request proto.Message) bool {
	return slices.Contains(a.methods, method) &&
		(a.Table == "" || a.Table == table || a.Table == resource.ID(table)) &&
		(a.RowPrefix == "" || a.choosesRows(request))
}

func (a *armed) choosesKey(key []byte) bool { return bytes.HasPrefix(key, []byte(a.RowPrefix)) }

func (a *armed) choosesRows(request proto.Message) bool {
	switch r := request.(type) {
	case interface{ GetRowKey() []byte }:
		return a.choosesKey(r.GetRowKey())
	case *bigtablepb.MutateRowsRequest:
		return slices.ContainsFunc(r.Entries, func(e *bigtablepb.MutateRowsRequest_Entry) bool { return a.choosesKey(e.RowKey) })
	case *bigtablepb.ReadRowsRequest:
		keys, ranges := r.Rows.GetRowKeys(), r.Rows.GetRowRanges()
		return len(keys)+len(ranges) == 0 || slices.ContainsFunc(keys, a.choosesKey) || slices.ContainsFunc(ranges, a.choosesRange)
	}
	return false
}

func (a *armed) choosesRange(r *bigtablepb.RowRange) bool {
	start := string(r.GetStartKeyClosed())
	if key := r.GetStartKeyOpen(); len(key) > 0 {
		start = string(key) + "\x00"
	}
	end := string(r.GetEndKeyOpen())
	if key := r.GetEndKeyClosed(); len(key) > 0 {
		end = string(key) + "\x00"
	}
	first := max(start, a.RowPrefix)
	return strings.HasPrefix(first, a.RowPrefix) && (end == "" || first < end)
}
