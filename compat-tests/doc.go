// Package compat runs Google's own clients, unchanged, against the built tepui
// binary in each of its modes. It is a module of its own so that what those
// clients require stays out of Tepui's go.mod.
package compat
