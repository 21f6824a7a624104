package main

import (
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/conformance"
	"github.com/spr/spr/runtime/landscape"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, definition, conformance.Options{Setup: func(l *landscape.Landscape) error {
		// No pods run here, so the test makes their Lease, and expects the hook to remove it.
		c := l.ControlPlane.Client
		ginkgo.DeferCleanup(func() {
			err := c.Get(t.Context(), client.ObjectKeyFromObject(lease()), lease())
			gomega.Expect(err).To(gomega.MatchError(apierrors.IsNotFound, "the Lease is gone"))
		})
		if err := c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
			return err
		}
		return c.Create(t.Context(), lease())
	}})
}
