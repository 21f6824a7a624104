// Package pods tests generated providers on a real node, as their authors would on kind.
// Run it with `make test-pods`, on Linux.
package pods
