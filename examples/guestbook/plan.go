package main

import (
	"context"
	"embed"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/chart"
	"github.com/spr/spr/runtime/provider"

	"example.com/guestbook/api/v1alpha1"
)

const name, namespace = "guestbook", "guestbook-system"

//go:embed all:charts
var files embed.FS

// values are those that differ for each tenant.
type values struct {
	Title string `json:"title"`
}

// Plan says what to install for one tenant. The ProviderConfig lists the versions.
func Plan(ctx context.Context, obj *v1alpha1.Guestbook, cfg *v1alpha1.ProviderConfig, p *provider.Plan) error {
	objs, err := chart.Render(ctx, p, chart.Release{
		Name: name, Namespace: namespace, Version: obj.Spec.Version, Versions: cfg.Spec.Versions, Files: files,
		Values: values{Title: "Guests of " + obj.Name},
	})
	if err != nil {
		return err
	}
	p.Workload(namespace).Add(objs...)
	return nil
}

var hooks = provider.Hooks[*v1alpha1.Guestbook, *v1alpha1.ProviderConfig]{AfterTeardown: removeLease}

// removeLease removes what the pods made for their leader election, and the plan
// therefore does not know. In an earlier hook they would still run, and make it again.
func removeLease(ctx context.Context, _ *v1alpha1.Guestbook, _ *v1alpha1.ProviderConfig, c provider.Clusters) error {
	if c.ControlPlane == nil {
		return nil // The Lease went with the cluster.
	}
	return client.IgnoreNotFound(c.ControlPlane.Delete(ctx, lease()))
}

func lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}
