package pods

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// right is what a binding gives to a ServiceAccount, in one namespace or with none in all.
type right struct {
	account   objects.ID
	namespace string
	rules     []rbacv1.PolicyRule
}

func (r right) creates(id objects.ID) bool {
	allows := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return (r.namespace == "" || r.namespace == id.Namespace) && slices.ContainsFunc(r.rules, func(rule rbacv1.PolicyRule) bool {
		return allows(rule.APIGroups, "") && allows(rule.Resources, strings.ToLower(id.Kind)+"s") && allows(rule.Verbs, "create")
	})
}

func rightsIn(objs []objects.Object) []right {
	everything := []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}
	type roleName struct{ kind, namespace, name string }
	rules := map[roleName][]rbacv1.PolicyRule{}
	for _, builtIn := range []string{"cluster-admin", "admin", "edit"} {
		rules[roleName{"ClusterRole", "", builtIn}] = everything
	}
	var roles []rbacv1.ClusterRole
	var bindings []rbacv1.RoleBinding
	for _, obj := range objs {
		decode := func(into any) { _ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Content.Object, into) }
		switch {
		case obj.Group != rbacv1.GroupName:
		case strings.HasSuffix(obj.Kind, "Binding"):
			bindings = append(bindings, rbacv1.RoleBinding{})
			decode(&bindings[len(bindings)-1])
		default:
			roles = append(roles, rbacv1.ClusterRole{})
			decode(&roles[len(roles)-1])
		}
	}
	for _, role := range roles {
		rules[roleName{role.Kind, role.Namespace, role.Name}] = slices.Concat(role.Rules, aggregatedRules(role, roles))
	}
	var rights []right
	for _, binding := range bindings {
		role := roleName{binding.RoleRef.Kind, "", binding.RoleRef.Name}
		if role.kind == "Role" {
			role.namespace = binding.Namespace
		}
		for _, subject := range binding.Subjects {
			account := objects.ID{Location: api.LocationControlPlane, Kind: subject.Kind, Namespace: cmp.Or(subject.Namespace, binding.Namespace), Name: subject.Name}
			rights = append(rights, right{account, binding.Namespace, rules[role]})
		}
	}
	return rights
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
