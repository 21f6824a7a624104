package helm

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestALookupNeverLeavesTheTenantsNamespace(t *testing.T) {
	for request, want := range map[string]string{
		"/apis/apps/v1": "apis/apps/v1",
		"/apis/apps/v1/namespaces/shop/deployments/web":      "apis/apps/v1/namespaces/mine/deployments/web",
		"/apis/apps/v1/namespaces/spr-other/deployments":     "apis/apps/v1/namespaces/mine/deployments",
		"/apis/apps/v1/deployments":                          "apis/apps/v1/namespaces/mine/deployments",
		"/api/v1/services":                                   "api/v1/namespaces/mine/services",
		"/api/v1/namespaces/a/services/web/proxy/admin":      "api/v1/namespaces/mine/services/web",
		"/api/v1/namespaces/a/pods/../../other/pods/x":       "api/v1/namespaces/mine/pods/x",
		"/apis/apps/v1/watch/deployments":                    "apis/apps/v1/namespaces/mine/watch/deployments",
		"/apis/storage.k8s.io/v1/storageclasses":             "apis/storage.k8s.io/v1/storageclasses",
		"/apis/apps/v1/../../../api/v1/secrets":              "",
		"/api/v1/namespaces/shop/secrets/login":              "",
		"/api/v1/nodes":                                      "",
		"/api/v1":                                            "",
		"/apis/serving.example.com/v1/namespaces/a/services": "",
		"/version": "",
	} {
		NewWithT(t).Expect(Workload{Namespace: "mine"}.pathOf(request)).To(Equal(want), request)
	}
}
