package chart

import (
	"encoding/base64"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestTheLoginIsThatOfTheLongestMatchingEntry(t *testing.T) {
	pair := base64.StdEncoding.EncodeToString([]byte("team:pass:word"))
	secret := &corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths":{
		"https://example.com/v1/": {"username":"everyone","password":"open"},
		"example.com/team": {"auth":"` + pair + `"}}}`)}}

	for url, want := range map[string]string{
		"oci://example.com/shop":         "everyone open",
		"oci://example.com/team/shop":    "team pass:word",
		"oci://example.com/teams/shop":   "everyone open",
		"oci://example.com.example/shop": "has no credentials for oci://example.com.example/shop",
	} {
		username, password, err := login(secret, url)
		got := username + " " + password
		if err != nil {
			got = err.Error()
		}
		NewWithT(t).Expect(got).To(Equal(want), url)
	}

	secret.Data[corev1.DockerConfigJsonKey] = []byte("hunter2")
	_, _, err := login(secret, "oci://example.com/shop")
	NewWithT(t).Expect(err).To(MatchError("has no valid .dockerconfigjson"))
}

func TestAnEmbeddedChartIsReadAsHelmReadsAFolder(t *testing.T) {
	g := NewWithT(t)
	files := fstest.MapFS{
		"charts/1/Chart.yaml":             {Data: []byte("\ufeffapiVersion: v2\r\nname: shop\r\nversion: 1.0.0\r\n")},
		"charts/1/.helmignore":            {Data: []byte("*.bak\r\ndrafts/\r\n")},
		"charts/1/templates/a.yaml":       {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")},
		"charts/1/templates/a.bak":        {Data: []byte("{{ broken")},
		"charts/1/templates/.a.yaml.swp":  {Data: []byte("{{ broken")},
		"charts/1/templates/drafts/b.yml": {Data: []byte("{{ broken")},
	}
	chart, err := readEmbedded(files, "1")
	g.Expect(err).NotTo(HaveOccurred())
	objs, _, err := chart.Template(t.Context(), "shop", "default", nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objs).To(ConsistOf(HaveField("GetName()", "a")))

	_, err = readEmbedded(files, "2")
	g.Expect(err).To(MatchError(ContainSubstring("neither charts/2/Chart.yaml nor charts/2.tgz")))
}
