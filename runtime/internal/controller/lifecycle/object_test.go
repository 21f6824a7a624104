package lifecycle

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
)

// deletedService has the parts of a deleted service object that Terms.Read looks at.
type deletedService struct {
	api.Service
	annotations map[string]string
	managed     bool
}

func (s deletedService) GetAnnotations() map[string]string { return s.annotations }
func (s deletedService) GetServiceSpec() api.ServiceSpec   { return api.ServiceSpec{Managed: &s.managed} }
func (deletedService) GetNamespace() string                { return "tenant" }
func (deletedService) GetName() string                     { return "dev" }
func (deletedService) GetUID() types.UID                   { return "uid" }
func (deletedService) GetDeletionTimestamp() *metav1.Time  { return &metav1.Time{} }
func (deletedService) GetFinalizers() []string             { return []string{"example.com/finalizer"} }

func TestTheDeletionPolicyOfAServiceObject(t *testing.T) {
	for _, c := range []struct {
		why               string
		annotation        *string
		unmanaged         bool
		noOrphan, noForce bool
		// Either the policy is valid, or the message for the tenant contains invalid.
		policy, invalid string
	}{
		{why: "the default is delete", policy: api.PolicyDelete},
		{why: "case does not matter", annotation: new("Orphan"), policy: api.PolicyOrphan},
		{why: "spaces do not matter", annotation: new(" orphan "), policy: api.PolicyOrphan},
		{why: "a typo is not treated as the default", annotation: new("orpahn"), invalid: "delete, orphan, force"},
		{why: "an empty value is not treated as the default", annotation: new(""), invalid: `is ""`},
		{why: "an unmanaged service is orphaned", unmanaged: true, policy: api.PolicyOrphan},
		{why: "an unmanaged service is orphaned even under delete", annotation: new("delete"), unmanaged: true, policy: api.PolicyOrphan},
		{why: "force removes even an unmanaged service", annotation: new("force"), unmanaged: true, policy: api.PolicyForce},
		{why: "the author can disable orphan", annotation: new("orphan"), noOrphan: true, invalid: "one of: delete, force"},
		{why: "the author can disable force", annotation: new("force"), noForce: true, invalid: "one of: delete, orphan"},
		{why: "without orphan, an unmanaged service cannot be deleted", unmanaged: true, noOrphan: true, invalid: "spec.managed"},
	} {
		t.Run(c.why, func(t *testing.T) {
			g, terms := NewWithT(t), Terms{Group: "example.com", Finalizer: "example.com/finalizer", NoOrphan: c.noOrphan, NoForce: c.noForce}
			service := deletedService{managed: !c.unmanaged}
			if c.annotation != nil {
				service.annotations = map[string]string{terms.Group.DeletionPolicy(): *c.annotation}
			}
			obj := terms.Read(service)
			g.Expect(obj.Policy).To(Equal(c.policy))
			if c.invalid == "" {
				g.Expect(obj.InvalidPolicy).NotTo(HaveOccurred())
			} else {
				g.Expect(obj.InvalidPolicy).To(And(HaveField("Reason", api.ReasonInvalidDeletionPolicy), HaveField("Message", ContainSubstring(c.invalid))))
			}
		})
	}
}
