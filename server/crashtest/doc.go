// Package crashtest tests whole nodes on a simulated disk that loses power,
// fails calls, fills up and damages what it holds. It has only tests.
package crashtest
