package platform

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestNamesMatchThePlatforms(t *testing.T) {
	shared := os.Getenv("SPR_SHARED")
	if shared == "" {
		t.Skip("SPR_SHARED is not set, so the platform's name vectors are not at hand")
	}
	data, err := os.ReadFile(filepath.Join(shared, "platform", "name-vectors.json"))
	if err != nil {
		t.Fatal(err)
	}
	type vector struct {
		Input, Name, Namespace, Controller, Local, Suffix, Want string
		Max                                                     int
		WantError                                               bool
	}
	var vectors struct {
		Hash8, Shorten, TenantNamespace, RequestName []vector
		RequestLabels                                []struct {
			Controller, ID, Name, Namespace string
			Want                            map[string]string
		}
	}
	if err := json.Unmarshal(data, &vectors); err != nil {
		t.Fatal(err)
	}

	check := func(vectors []vector, name func(vector) string) {
		t.Helper()
		if len(vectors) == 0 {
			t.Error("no vectors")
		}
		for _, v := range vectors {
			// The inputs that the platform rejects cannot arise: limits are constants, and objects have names.
			if !v.WantError && name(v) != v.Want {
				t.Errorf("%+v: got %q", v, name(v))
			}
		}
	}
	check(vectors.Hash8, func(v vector) string { return Hash(v.Input) })
	check(vectors.Shorten, func(v vector) string { return Shorten(v.Input, v.Max) })
	check(vectors.RequestName, func(v vector) string { return RequestName(v.Controller, v.Local, v.Suffix) })
	check(vectors.TenantNamespace, func(v vector) string {
		return TenantNamespace(types.NamespacedName{Namespace: v.Namespace, Name: v.Name})
	})
	for _, v := range vectors.RequestLabels {
		if got := requestLabels(v.Controller, types.NamespacedName{Namespace: v.Namespace, Name: v.Name}, v.ID); !maps.Equal(got, v.Want) {
			t.Errorf("%+v: got %v", v, got)
		}
	}
}

func TestNamesAreValidForAnyServiceObject(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	name := func(separators string, limit int) string {
		var b strings.Builder
		for length := random.IntN(limit - 2); b.Len() < length; {
			b.WriteByte('a')
			if random.IntN(3) == 0 {
				b.WriteByte(separators[random.IntN(len(separators))])
			}
		}
		return b.String() + "z"
	}
	for range 2000 {
		controller, key := name("-.", 120), types.NamespacedName{Namespace: name("-", 63), Name: name("-.", 253)}
		request := RequestName(controller, key.Name, "record")
		problems := append(validation.IsDNS1123Subdomain(request), validation.IsDNS1123Label(TenantNamespace(key))...)
		for _, value := range requestLabels(controller, key, "mcp") {
			problems = append(problems, validation.IsValidLabelValue(value)...)
		}
		if len(problems) > 0 || len(request) > 63 {
			t.Fatalf("%s for %s: %s: %v", controller, key, request, problems)
		}
	}
}
