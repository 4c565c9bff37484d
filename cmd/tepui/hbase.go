package main

import "github.com/tepuidb/tepui/server"

func (f *nodeFlags) addHBaseFlags() {
	c := &f.config.HBase
	f.StringVar(&c.Address, "hbase", "", "also serve HBase clients on this `host:port`, such as localhost:2181")
	f.StringVar(&c.Advertise, "hbase-advertise", "", "tell HBase clients to dial this `host:port` (default: where their connection arrived)")
	f.StringVar(&c.Instance, "hbase-instance", server.DefaultHBaseInstance, "keep HBase's default namespace in this `instance`, and the others beside it")
}
