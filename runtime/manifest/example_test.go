package manifest_test

import (
	"fmt"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/manifest"
)

// files stands for a provider's embedded folder.
var files = fstest.MapFS{"manifests/v1/all.yaml": {Data: []byte(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: green}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: newer}, shape: round}
`)}}

func ExampleLoad() {
	objs, _ := manifest.Load(files, "v1")
	fmt.Println(objs[0].GetName())

	_, err := manifest.Load(files, "v2")
	fmt.Println(err)
	// Output:
	// settings
	// version "v2" is not on offer; set spec.version to one of: v1
}

func ExampleEdit() {
	objs, _ := manifest.Load(files, "v1")
	paint := func(settings *corev1.ConfigMap) { settings.Data["colour"] = "red" }

	err := manifest.Edit(objs, "settings", paint)
	fmt.Println(objs[0].(*unstructured.Unstructured).Object["data"], err)

	fmt.Println(manifest.Edit(objs, "other", paint))
	fmt.Println(manifest.Edit(objs, "newer", paint))
	// Output:
	// map[colour:red] <nil>
	// there must be one ConfigMap other to edit, and there are 0
	// editing the ConfigMap newer: strict decoding error: unknown field "shape"
}
