package plan

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

func TestWhatANewRenderKeepsOfTheLastOne(t *testing.T) {
	const key, certificate = "-----BEGIN RSA PRIVATE KEY-----\n%s\n", "-----BEGIN CERTIFICATE-----\n%s\n"
	type values = map[string]string
	// In the templates, %s is a new random text in each render.
	for why, c := range map[string]struct{ old, template, want values }{
		"a password":                        {values{"p": "old"}, values{"p": "%s"}, values{"p": "^old$"}},
		"a value that the chart is given":   {values{"p": "old"}, values{"p": "given"}, values{"p": "^given$"}},
		"a password that is new":            {values{"p": "old"}, values{"p": "%s", "q": "%.20sq"}, values{"p": "^old$", "q": "^.{20}q$"}},
		"a URL around a password":           {values{"p": "old", "url": "db://old@one"}, values{"p": "%s", "url": "db://%s@two"}, values{"url": "^db://old@two$"}},
		"a file with a password and a port": {values{"f": "port: 1\npassword: old\n"}, values{"f": "port: 2\npassword: %s\n"}, values{"f": "^port: 2\npassword: old\n$"}},
		"a private key":                     {values{"k": fmt.Sprintf(key, "old")}, values{"k": key}, values{"k": "\nold\n"}},
		"a certificate and its key": {
			values{"k": fmt.Sprintf(key, "old"), "c": fmt.Sprintf(certificate, "old")}, values{"k": key, "c": certificate}, values{"k": `\n\w{26}\n`, "c": `\n\w{26}\n`},
		},
	} {
		secret := func(data values) []client.Object {
			obj := kube.Untyped(corev1.SchemeGroupVersion.WithKind("Secret"))
			_ = unstructured.SetNestedStringMap(obj.Object, data, "stringData")
			return []client.Object{obj}
		}
		objs, err := keepPasswords(secret(c.old), func() ([]client.Object, error) {
			data, random := maps.Clone(c.template), rand.Text()
			for name, template := range data {
				if strings.Contains(template, "%") {
					data[name] = fmt.Sprintf(template, random)
				}
			}
			return secret(data), nil
		})
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		for name, want := range c.want {
			g.Expect(secretValues(objs)[secretKey{key: name}]).To(MatchRegexp(want), why)
		}
	}
}
