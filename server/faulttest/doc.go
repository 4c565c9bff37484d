// Package faulttest kills, freezes and partitions the real processes of a fleet,
// and judges what its clients saw. It holds only tests, which run on Linux.
package faulttest
