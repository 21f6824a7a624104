package conformance

import (
	"reflect"
	"strings"
	"testing"
)

func TestOnlyGeneratedLinesOtherThanCertificatesMustStay(t *testing.T) {
	for name, c := range map[string]struct {
		// data has a * for each random part.
		data map[string]string
		want map[string][]string
	}{
		"a password beside a fixed key": {map[string]string{"password": "*", "user": "admin"}, map[string][]string{"password": {"live"}}},
		"one line of a file":            {map[string]string{"config": "state: new\npassword: *"}, map[string][]string{"config": {"password: live"}}},
		"a private key by itself":       {map[string]string{"key": "-----BEGIN PRIVATE KEY-----\n*"}, map[string][]string{"key": {"live"}}},
		"a certificate with its key": {
			map[string]string{"tls.crt": "-----BEGIN CERTIFICATE-----\n*", "tls.key": "-----BEGIN PRIVATE KEY-----\n*", "password": "*"},
			map[string][]string{"password": {"live"}},
		},
	} {
		render := func(random string) map[string][]byte {
			data := map[string][]byte{}
			for key, value := range c.data {
				data[key] = []byte(strings.ReplaceAll(value, "*", random))
			}
			return data
		}
		if got := generatedLines(render("first"), render("second"), render("live")); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
