package main

import (
	"testing"

	"github.com/spr/spr/runtime/conformance"
)

func TestConformance(t *testing.T) { conformance.Run(t, definition, conformance.Options{}) }
