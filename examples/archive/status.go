package main

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/provider"

	"example.com/archive/api/v1alpha1"
)

// Status tells the tenant what the service has found out about their bucket.
func Status(ctx context.Context, obj *v1alpha1.Archive, _ *v1alpha1.ProviderConfig, s *provider.Status) error {
	location := defaultLocation()
	if err := s.ControlPlane.Get(ctx, client.ObjectKeyFromObject(location), location); err != nil {
		return err
	}
	obj.Status.URL, _, _ = unstructured.NestedString(location.Object, "status", "url")

	if phase, _, _ := unstructured.NestedString(location.Object, "status", "phase"); phase == "Available" {
		s.Require("StorageAvailable", true, "BucketReached", "The bucket can be written")
	} else {
		s.Require("StorageAvailable", false, "BucketNotReached", "Check spec.bucket, and the token in the Secret "+obj.Spec.CredentialsSecret)
	}
	return nil
}
