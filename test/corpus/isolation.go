package main

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/manifest"
)

// rbacKinds have no effect on another chart, as long as their names differ.
var rbacKinds = sets.New("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")

// needsExclusiveCluster reports whether the rendered chart could disturb another. That is so if it has an object outside
// its namespace, such as a CRD or an APIService, unless that is an RBAC object with the release's name in its own.
func (c *cluster) needsExclusiveCluster(r release, rendered []byte) bool {
	objs, err := manifest.Parse(manifest.File{Name: r.name, Data: rendered})
	return err != nil || slices.ContainsFunc(objs, func(obj client.Object) bool {
		if rbacKinds.Has(obj.GetObjectKind().GroupVersionKind().Kind) && strings.Contains(obj.GetName(), r.release) {
			return false
		}
		namespaced, err := c.client.IsObjectNamespaced(obj)
		return err != nil || !namespaced || obj.GetNamespace() != "" && obj.GetNamespace() != r.namespace
	})
}
