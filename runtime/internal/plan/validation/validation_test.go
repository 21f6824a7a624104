package validation

import (
	"fmt"
	"strings"
	"testing"

	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/manifest"
)

func pod(container, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a, %s}], %s}}", container, spec)
}

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a}, %s}", apiVersion, kind, rest)
}

func crd(schema string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com}, spec: {group: example.com, scope: Cluster,
		names: {kind: Thing, plural: things}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {` + schema + `}}}}}]}}`
}

var cases = map[string]struct{ manifest, refused, unknown string }{
	"a port with two names": {
		manifest: pod("ports: [{name: web, containerPort: 80}, {name: metrics, containerPort: 80, protocol: TCP}]", ""),
		refused:  `Pod default/a: spec.containers[0].ports has containerPort=80 protocol="TCP" twice, in items 0 and 1; remove one`,
	},
	"a Service's port twice":          {manifest: object("v1", "Service", "spec: {ports: [{name: a, port: 80}, {name: b, port: 80}]}"), refused: "spec.ports has port=80"},
	"a volume twice":                  {manifest: pod("", "volumes: [{name: v}, {name: v}]"), refused: `spec.volumes has name="v" twice`},
	"a ServiceAccount's Secret twice": {manifest: object("v1", "ServiceAccount", "secrets: [{name: s}, {name: s}]"), refused: `secrets has name="s" twice`},
	"a variable that cannot be merged": {
		manifest: pod(`env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: A, value: "$(A)x"}]`, ""), refused: `env has name="A" twice`,
	},
	"a CRD's rule twice": {manifest: crd(`type: object, x-kubernetes-validations: [{rule: "true"}, {rule: "true"}]`), refused: `x-kubernetes-validations has rule="true" twice`},
	"a finalizer twice, in a kind that is not built in": {
		manifest: "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com, finalizers: [a.b/c, a.b/c]}, spec: {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}",
		refused:  `metadata.finalizers has "a.b/c" twice`,
	},
	"a null item in a keyed list":     {manifest: pod("", "volumes: [null]"), refused: "spec.volumes[0] is null"},
	"a number for a string":           {manifest: pod("env: [{name: A, value: 1}]", ""), refused: "env[0].value is a number, and must be a string; put it in quotes"},
	"a boolean in a ConfigMap":        {manifest: object("v1", "ConfigMap", "data: {k: true}"), refused: "data[k] is a boolean"},
	"a string for a number":           {manifest: pod(`ports: [{containerPort: "80"}]`, ""), refused: "containerPort is a string; make it a number"},
	"a map for a list":                {manifest: pod("", "tolerations: {}"), refused: "spec.tolerations is a map; make it a list"},
	"a list for a map":                {manifest: pod("resources: []", ""), refused: "resources is a list; make it a map"},
	"a fraction for an integer":       {manifest: pod("", "priority: 1.5"), refused: "spec.priority cannot be decoded"},
	"a quantity with no such unit":    {manifest: pod("resources: {limits: {memory: 1GB}}", ""), refused: "spec.containers[0].resources.limits.memory cannot be decoded"},
	"Secret data that is not base64":  {manifest: object("v1", "Secret", "data: {k: hunter2!}"), refused: "data.k cannot be decoded"},
	"a fault beside an unknown field": {manifest: pod("", "aaa: 1, volumes: [{name: v}, {name: v}]"), refused: "spec.volumes has", unknown: "spec.aaa"},

	"a field of a newer cluster": {manifest: pod("teleport: {to: [1, 1]}", ""), unknown: "spec.containers[0].teleport is not a known field"},

	"a port for two protocols":           {manifest: pod("ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]", "")},
	"duplicates that the runtime merges": {manifest: pod("env: [{name: A, value: a}, {name: A, value: b}], ports: [{containerPort: 80}, {name: web, containerPort: 80}]", "")},
	"duplicates in a list with no key":   {manifest: pod("args: [a, a]", "tolerations: [{operator: Exists}, {operator: Exists}]")},
	"nulls":                              {manifest: pod("env: null, args: [null], resources: {limits: null}", "nodeSelector: {a: null}")},
	"quantities and ports in each form":  {manifest: pod("resources: {limits: {cpu: 0.5, memory: 1Gi, ephemeral-storage: 1000}}, livenessProbe: {tcpSocket: {port: 80}}, readinessProbe: {tcpSocket: {port: web}}", "")},
	"a pull secret with no name":         {manifest: pod("", "imagePullSecrets: [{}]")},
	"a CRD with free-form fields": {
		manifest: crd("type: object, default: {a: [1, 1]}, example: 1, additionalProperties: {type: array, items: {type: number, maximum: 1.5, enum: [1]}}"),
	},
	"a custom resource": {manifest: object("example.com/v1", "Thing", "spec: {ports: [{port: 1}, {port: 1}]}")},
}

func resolve(t *testing.T, text string) []objects.Object {
	t.Helper()
	parsed, err := manifest.Parse(manifest.File{Name: "test.yaml", Data: []byte("---\n" + strings.ReplaceAll(text, "\t", " "))})
	if err != nil {
		t.Fatal(err)
	}
	objs, err := objects.Resolve([]objects.DesiredObject{{Object: parsed[0], Namespace: "default"}}, clientgoscheme.Scheme, nil)
	if err != nil {
		t.Fatal(err)
	}
	return objs
}

func TestOnlyWhatEveryAPIServerRefusesIsRefused(t *testing.T) {
	matches := func(findings []Finding, want string) bool {
		return want == "" && len(findings) == 0 || want != "" && len(findings) == 1 && strings.Contains(findings[0].String(), want)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := Check(resolve(t, c.manifest))
			if !matches(got.Refused, c.refused) || !matches(got.Unknown, c.unknown) || strings.Contains(fmt.Sprint(got), "hunter2") {
				t.Errorf("got %q refused and %q unknown, want %q and %q", got.Refused, got.Unknown, c.refused, c.unknown)
			}
		})
	}
}

func TestALongListOfFindingsIsCutShort(t *testing.T) {
	err := Check(resolve(t, pod("args: ["+strings.Repeat("1, ", 12)+"]", ""))).Err()
	if err == nil || !strings.HasSuffix(err.Error(), "args[9] is a number, and must be a string; put it in quotes\n  and 2 more") {
		t.Errorf("got %v", err)
	}
}
