package chart

import (
	"encoding/base64"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestTheLongestMatchingEntryGivesTheLogin(t *testing.T) {
	pair := base64.StdEncoding.EncodeToString([]byte("team:pass:word"))
	secret := &corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths":{
		"https://example.com/v1/": {"username":"everyone","password":"open"},
		"https://index.docker.io/v1/": {"username":"hub","password":"whale"},
		"docker.io": {},
		"registry-1.docker.io/own": {"username":"exact","password":"name"},
		"index.docker.io/own": {"username":"other","password":"name"},
		"example.com/team": {"auth":"` + pair + `"}}}`)}}

	for url, want := range map[string]string{
		"oci://registry-1.docker.io/team/shop": "hub whale",
		"oci://registry-1.docker.io/own/shop":  "exact name",
		"oci://docker.io/team/shop":            "hub whale",
		"https://example.com/team/shop":        "team pass:word",
		"oci://example.com/shop":               "everyone open",
		"oci://example.com/team/shop":          "team pass:word",
		"oci://example.com/teams/shop":         "everyone open",
		"oci://example.com.example/shop":       "has no credentials for oci://example.com.example/shop",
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

func TestABasicAuthLoginMatchesAnyAddress(t *testing.T) {
	username, password, err := login(&corev1.Secret{Data: map[string][]byte{"username": []byte("me"), "password": []byte("open")}}, "https://example.com/shop")
	NewWithT(t).Expect(username+" "+password, err).To(Equal("me open"))
}
