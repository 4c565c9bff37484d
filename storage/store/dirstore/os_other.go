//go:build !linux

package dirstore

func (osFile) WriteBack(_, _ int64) error { return nil }
