package main

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/provider"

	"example.com/archive/api/v1alpha1"
)

var hooks = provider.Hooks[*v1alpha1.Archive, *v1alpha1.ProviderConfig]{BeforeTeardown: exportCatalog}

// exportCatalog has the server write its catalog to the bucket, once for each attempt at the deletion.
func exportCatalog(ctx context.Context, _ *v1alpha1.Archive, _ *v1alpha1.ProviderConfig, c provider.Clusters) error {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "export-" + c.Attempt}}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyOnFailure,
		Containers:    []corev1.Container{{Name: "export", Image: "example.com/archive-export:v1"}},
	}
	if err := c.ControlPlane.Create(ctx, job); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if err := c.ControlPlane.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
		return err
	}
	if job.Status.Succeeded == 0 {
		return provider.Wait("the catalog is being exported")
	}
	return nil
}
