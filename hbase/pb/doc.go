// Package pb is the part of HBase's protocol messages that Tepui reads or
// writes. Each message has the name, numbers and labels of HBase's own, and
// leaves out the fields that Tepui has no use for.
package pb

//go:generate sh -c "cd ../.. && protoc --go_out=. --go_opt=paths=source_relative hbase/pb/*.proto"
