package main

import (
	"testing"

	"github.com/spr/spr/runtime/conformance"
	"github.com/spr/spr/runtime/providertest"
)

func TestPlan(t *testing.T) { // It needs no cluster. See `spr guide plan`.
	plan := providertest.Plan(t, definition, providertest.Samples(t, definition))
	if len(plan.Names("Deployment")) == 0 {
		t.Error("the plan has no Deployment")
	}
}

// See `spr guide testing` for what this covers, and for its options.
func TestConformance(t *testing.T) { conformance.Run(t, definition, conformance.Options{}) }
