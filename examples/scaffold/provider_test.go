package main

import (
	"testing"

	"github.com/spr/spr/runtime/conformance"
)

// See `spr guide testing` for what this covers, and for its options.
func TestConformance(t *testing.T) { conformance.Run(t, definition, conformance.Options{}) }
