// Package hbase runs HBase's own clients, unchanged, against the built tepui
// binary, and compares Tepui with a real HBase. It needs java, javac and mvn.
package hbase
