package chart

import (
	"encoding/base64"
	"testing"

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
