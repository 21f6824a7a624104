package platform

import (
	"crypto/sha3"
	"encoding/base32"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

const maxName = 63

// Hash is the platform's eight-character digest of s.
func Hash(s string) string {
	return strings.ToLower(base32.StdEncoding.EncodeToString(sha3.SumSHAKE128([]byte(s), 5)))
}

// Shorten returns s if it fits in limit bytes, else its start and a hash of the
// whole. The hash takes 10 bytes, so limit must be larger than that.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.TrimRight(s[:limit-10], "-.") + "--" + Hash(s)
}

// TenantNamespace returns the namespace on the platform cluster for the ControlPlane, and the service objects, with that key.
func TenantNamespace(key types.NamespacedName) string {
	id := sha3.SumSHAKE128([]byte(key.Namespace+"/"+key.Name), 16)
	id[6] = id[6]&0x0f | 0x80
	id[8] = id[8]&0x3f | 0x80
	return fmt.Sprintf("mcp--%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// RequestName returns the name that the platform's libraries give to a controller's request for the object named local.
func RequestName(controller, local, suffix string) string {
	base := strings.ToLower(controller + "--" + local)
	if suffix == "" {
		return Shorten(base, maxName)
	}
	return Shorten(base, maxName-2-len(suffix)) + "--" + strings.ToLower(suffix)
}

// Labels on the requests of a provider.
const (
	ManagedByLabel = "openmcp.cloud/managed-by"
	purposeLabel   = "openmcp.cloud/managed-purpose"
	nameLabel      = "openmcp.cloud/onboarding-name"
	namespaceLabel = "openmcp.cloud/onboarding-namespace"
)

// ManagedBy returns the value of ManagedByLabel for the objects that controller creates.
func ManagedBy(controller string) string { return Shorten(controller, maxName) }

func requestLabels(controller string, key types.NamespacedName, purpose string) map[string]string {
	return map[string]string{
		ManagedByLabel: ManagedBy(controller),
		purposeLabel:   Shorten(key.Namespace+"."+key.Name+"."+purpose, maxName),
		nameLabel:      Shorten(key.Name, maxName),
		namespaceLabel: Shorten(key.Namespace, maxName),
	}
}
