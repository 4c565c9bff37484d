package server

func (n *Node) registerControl() {}
