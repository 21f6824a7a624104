package pods

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// grant is the rules that a binding gives to a ServiceAccount. An empty namespace means all namespaces.
type grant struct {
	account   objects.ID
	namespace string
	rules     []rbacv1.PolicyRule
}

func (r grant) allows(verb string, resource schema.GroupResource, namespace string) bool {
	has := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return (r.namespace == "" || r.namespace == namespace) && slices.ContainsFunc(r.rules, func(rule rbacv1.PolicyRule) bool {
		return has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Resource) && has(rule.Verbs, verb)
	})
}

func (r grant) creates(id objects.ID) bool {
	return r.allows("create", schema.GroupResource{Resource: strings.ToLower(id.Kind) + "s"}, id.Namespace)
}

// reaches reports whether the grant is for a ServiceAccount, or for one of its groups.
func (r grant) reaches(account objects.ID) bool {
	switch r.account.Kind {
	case rbacv1.GroupKind:
		return slices.Contains([]string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + account.Namespace}, r.account.Name)
	case rbacv1.UserKind:
		return r.account.Name == "system:serviceaccount:"+account.Namespace+":"+account.Name
	default:
		return r.account == account
	}
}

// Rights are what the long-running workloads of a service may do in the ControlPlane.
type Rights []grant

// RightsIn reads the workloads, roles and bindings in objs. It also needs the token Secrets of pods on a workload cluster.
func RightsIn(objs []objects.Object) Rights {
	var accounts []objects.ID
	for _, obj := range objs {
		if !KeepsRunning(obj.Entry) {
			continue
		}
		if obj.Location == api.LocationControlPlane {
			accounts = append(accounts, sibling(obj, "ServiceAccount", accountOf(specOf(obj))))
		}
		for _, token := range objs {
			if namespace, name, found := strings.Cut(token.TokenFor, "/"); found && Uses(obj, token.ID) {
				accounts = append(accounts, objects.InControlPlane(schema.GroupKind{Kind: "ServiceAccount"}, namespace, name))
			}
		}
	}
	return slices.DeleteFunc(grantsIn(objs), func(r grant) bool { return !slices.ContainsFunc(accounts, r.reaches) })
}

// MayUpdate reports whether any workload may change a resource in a namespace, as it must to remove a finalizer.
func (rights Rights) MayUpdate(resource schema.GroupResource, namespace string) bool {
	return slices.ContainsFunc(rights, func(r grant) bool {
		return r.allows("update", resource, namespace) || r.allows("patch", resource, namespace)
	})
}

// Namespaces returns those in which the rights may differ from the rights in all others, which "" stands for.
func (rights Rights) Namespaces() []string {
	all := []string{""}
	for _, r := range rights {
		all = append(all, r.namespace)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// MayCreateCRDs reports whether objs give anyone the right to create CRDs, as a service needs that installs its own.
func MayCreateCRDs(objs []objects.Object) bool {
	return slices.ContainsFunc(grantsIn(objs), func(r grant) bool {
		return r.allows("create", schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}, "")
	})
}

func grantsIn(objs []objects.Object) []grant {
	everything := []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}
	type roleName struct{ kind, namespace, name string }
	rules := map[roleName][]rbacv1.PolicyRule{}
	for _, builtIn := range []string{"cluster-admin", "admin", "edit"} {
		rules[roleName{"ClusterRole", "", builtIn}] = everything
	}
	var roles []rbacv1.ClusterRole
	var bindings []rbacv1.RoleBinding
	for _, obj := range objs {
		switch {
		case obj.Group != rbacv1.GroupName:
		case strings.HasSuffix(obj.Kind, "Binding"):
			bindings = append(bindings, *kube.Typed[rbacv1.RoleBinding](obj.Content))
		default:
			roles = append(roles, *kube.Typed[rbacv1.ClusterRole](obj.Content))
		}
	}
	for _, role := range roles {
		rules[roleName{role.Kind, role.Namespace, role.Name}] = role.Rules
		if role.AggregationRule != nil {
			rules[roleName{role.Kind, "", role.Name}] = aggregatedRules(role, roles)
		}
	}
	var grants []grant
	for _, binding := range bindings {
		role := roleName{binding.RoleRef.Kind, "", binding.RoleRef.Name}
		if role.kind == "Role" {
			role.namespace = binding.Namespace
		}
		for _, subject := range binding.Subjects {
			account := objects.ID{Location: api.LocationControlPlane, Kind: subject.Kind, Namespace: cmp.Or(subject.Namespace, binding.Namespace), Name: subject.Name}
			grants = append(grants, grant{account, binding.Namespace, rules[role]})
		}
	}
	return grants
}

func aggregatedRules(role rbacv1.ClusterRole, all []rbacv1.ClusterRole) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, s := range ptr.Deref(role.AggregationRule, rbacv1.AggregationRule{}).ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&s)
		for _, part := range all {
			if err == nil && part.Namespace == "" && selector.Matches(labels.Set(part.Labels)) {
				rules = append(rules, part.Rules...)
			}
		}
	}
	return rules
}
