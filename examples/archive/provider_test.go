package main

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/conformance"
	"github.com/spr/spr/runtime/providertest"
)

func TestPlan(t *testing.T) {
	in := providertest.Samples(t, definition)
	in.Service.Spec.Replicas = 2
	plan := providertest.Plan(t, definition, in)

	if got := *providertest.Get[*appsv1.Deployment](plan, "archive").Spec.Replicas; got != 2 {
		t.Errorf("the server has %d replicas", got)
	}
	if got := providertest.Get[*corev1.Secret](plan, "credentials").Data["token"]; string(got) != "not-a-real-token" {
		t.Errorf("the server gets the token %q", got)
	}
}

func TestThereIsNoWayBack(t *testing.T) {
	in := providertest.Samples(t, definition)
	in.AppliedVersion, in.Service.Spec.Version = "v2", "v1"
	if reason, message := providertest.Refusal(t, definition, in); reason != api.ReasonInvalidSpec {
		t.Errorf("got %s: %s", reason, message)
	}
}

func TestAPausedUpgradeWaits(t *testing.T) {
	in := providertest.Samples(t, definition)
	in.AppliedVersion, in.Service.Spec.Version, in.Config.Spec.PauseUpgrades = "v1", "v2", true
	if reason, message := providertest.Refusal(t, definition, in); reason != api.ReasonPlanPending {
		t.Errorf("got %s: %s", reason, message)
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, definition, conformance.Options{}) }
