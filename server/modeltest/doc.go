// Package modeltest checks a whole node against a plain in-memory model, while
// flushes, compactions, splits, merges, regroupings and restarts happen at
// random. None of those may change an answer. It has only tests.
package modeltest
