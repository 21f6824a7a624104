package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/landscape"
)

const (
	// notInfrastructure leaves out the objects with which the landscape gives the provider access, and the APIService that
	// the API server registers for each CRD.
	notInfrastructure = "!landscape.spr.example.com/access-request,!kube-aggregator.kubernetes.io/automanaged"

	noFinalizers = `{"metadata":{"finalizers":null}}`
)

var (
	claims      = schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}
	namespaces  = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

	// ignoredResources are written by the API server itself, or only report what has happened.
	ignoredResources = sets.New("events", "events.events.k8s.io", "ipaddresses.networking.k8s.io")
)

// cluster is the API server that all ControlPlanes share.
type cluster struct {
	client    client.Client
	discovery *discovery.DiscoveryClient
	metadata  metadata.Interface
	version   string
	// builtIn are the resources that it serves before any chart runs.
	builtIn []schema.GroupVersionResource
}

// object is the metadata of one object in the cluster.
type object struct {
	resource schema.GroupVersionResource
	metav1.ObjectMeta
}

func (o object) String() string { return o.resource.Resource + "/" + o.Name }

// mayStay reports whether the deletion of a service is meant to leave the object.
func (o object) mayStay() bool {
	return o.resource == claims || o.resource == namespaces || o.Annotations["helm.sh/resource-policy"] == "keep"
}

func connect(controlPlane landscape.Cluster) (*cluster, error) {
	c := &cluster{
		client:    controlPlane.Client,
		discovery: discovery.NewDiscoveryClientForConfigOrDie(controlPlane.Config),
		metadata:  metadata.NewForConfigOrDie(controlPlane.Config),
	}
	info, err := c.discovery.ServerVersion()
	if err != nil {
		return nil, err
	}
	c.version = info.GitVersion
	c.builtIn, err = c.resources()
	return c, err
}

// resources returns what can be listed and deleted. A chart's APIService has no pod, so its group is left out.
func (c *cluster) resources() ([]schema.GroupVersionResource, error) {
	lists, err := c.discovery.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	found, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	var resources []schema.GroupVersionResource
	for resource := range found {
		if !ignoredResources.Has(resource.GroupResource().String()) {
			resources = append(resources, resource)
		}
	}
	return resources, err
}

// list returns the objects of the resources in all namespaces.
func (c *cluster) list(ctx context.Context, resources ...schema.GroupVersionResource) ([]object, error) {
	var objs []object
	for _, resource := range resources {
		list, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: notInfrastructure})
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		} else if err != nil {
			continue // Its CRD has just been deleted.
		}
		for _, item := range list.Items {
			objs = append(objs, object{resource, item.ObjectMeta})
		}
	}
	return objs, nil
}

// listAll returns every object. Only a chart that runs exclusively adds resources, so others need no discovery.
func (c *cluster) listAll(ctx context.Context, exclusive bool) ([]object, error) {
	if !exclusive {
		return c.list(ctx, c.builtIn...)
	}
	resources, err := c.resources()
	if err != nil {
		return nil, err
	}
	return c.list(ctx, resources...)
}

func (c *cluster) forceDelete(ctx context.Context, obj object) error {
	resource := c.metadata.Resource(obj.resource).Namespace(obj.Namespace)
	// The API server removes a CRD's finalizer, once it has deleted the custom resources.
	if len(obj.Finalizers) > 0 && obj.resource != definitions {
		if _, err := resource.Patch(ctx, obj.Name, types.MergePatchType, []byte(noFinalizers), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return resource.Delete(ctx, obj.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// markedWorkloads counts the workloads whose pods have the annotation that the change of values adds.
func (c *cluster) markedWorkloads(ctx context.Context, namespace string) (int, error) {
	count := 0
	for _, kind := range []string{"DeploymentList", "StatefulSetList", "DaemonSetList"} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind))
		if err := c.client.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return 0, err
		}
		for _, item := range list.Items {
			if _, marked, _ := unstructured.NestedString(item.Object, "spec", "template", "metadata", "annotations", changeMarker); marked {
				count++
			}
		}
	}
	return count, nil
}
