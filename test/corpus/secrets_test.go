package main

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyCertificatesAndTheirKeysMayChange(t *testing.T) {
	render := func(random string) secretValues {
		key := []byte("-----BEGIN PRIVATE KEY-----\n" + random)
		return valuesToKeep([]corev1.Secret{
			{ObjectMeta: metav1.ObjectMeta{Name: "tls"}, Data: map[string][]byte{
				"crt": []byte("-----BEGIN CERTIFICATE-----\n" + random), "key": key, "password": []byte(random),
			}},
			{ObjectMeta: metav1.ObjectMeta{Name: "signing"}, Data: map[string][]byte{"key": key, "user": []byte("admin"), random: nil}},
		})
	}
	changed, dropped := render("first").compare(render("second"))
	g := NewWithT(t)
	g.Expect(changed).To(HaveExactElements("signing/key", "tls/password"))
	g.Expect(dropped).To(HaveExactElements("signing/first"))
}
