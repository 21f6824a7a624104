package compat

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// guardRights are what the check, its watch and the fence need in a ControlPlane.
func guardRights(kinds []guard.Match) []platform.Permission {
	rule := func(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
	}
	rules := []rbacv1.PolicyRule{
		rule(apiextensionsv1.GroupName, []string{"customresourcedefinitions"}, "get", "list"),
		rule(admissionv1.GroupName, []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"}, "get", "create", "patch", "delete"),
	}
	for _, match := range kinds {
		// Only a built-in kind's plural can be derived from its name.
		resource := rbacv1.ResourceAll
		if match.Kind != "" && kube.BuiltIn().IsGroupRegistered(match.Group) {
			plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: match.Kind})
			resource = plural.Resource
		}
		group := match.Group
		if group == "" && (match.Category != "" || match.CRDSelector != nil) {
			group, resource = rbacv1.APIGroupAll, rbacv1.ResourceAll // Such a CRD may be in any group.
		}
		if next := rule(group, []string{resource}, "list", "watch"); !slices.ContainsFunc(rules, func(r rbacv1.PolicyRule) bool { return r.String() == next.String() }) {
			rules = append(rules, next)
		}
	}
	canary := rule("", []string{"configmaps"}, "create")
	return []platform.Permission{{Rules: rules}, {Namespace: metav1.NamespaceDefault, Rules: []rbacv1.PolicyRule{canary}}}
}
