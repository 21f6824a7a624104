package pods

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/api"
)

var mirrors = []api.ImageMirror{
	{From: "docker.io", To: "mirror.example.com/hub"},
	{From: "example.com/team/app", To: "mirror.example.com/app"},
	{From: "example.com/", To: "example.com/all/"},
}

func TestAMirrorMatchesOnlyWholeSegments(t *testing.T) {
	for image, want := range map[string]string{
		"nginx:1":                        "mirror.example.com/hub/library/nginx:1",
		"team/app":                       "mirror.example.com/hub/team/app",
		"index.docker.io/nginx":          "mirror.example.com/hub/library/nginx",
		"example.com/team/app":           "mirror.example.com/app",
		"example.com/team/app:1":         "mirror.example.com/app:1",
		"example.com/team/app@sha256:00": "mirror.example.com/app@sha256:00",
		"example.com/team/apple:1":       "example.com/all/team/apple:1",
		"example.com:5000/team/app":      "example.com:5000/team/app",
		"example.com.example/app":        "example.com.example/app",
		"localhost/app":                  "localhost/app",
	} {
		if got := mirrored(image, mirrors); got != want {
			t.Errorf("%s became %s, want %s", image, got, want)
		}
	}
}

func TestEveryImageOfATemplateIsMirroredOnce(t *testing.T) {
	g := NewWithT(t)
	objs := Extras{Mirrors: mirrors}.Equip(parseObjects(g, `
{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {jobTemplate: {spec: {template: {spec: {
  initContainers: [{image: example.com/a}], containers: [{image: example.com/b}, {name: none}], volumes: [{name: plain}, {image: {reference: example.com/c}}]}}}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {image: example.com/d}}
`))
	g.Expect(Images(objs[0])).To(Equal([]string{"example.com/all/a", "example.com/all/b", "example.com/all/c"}))
	g.Expect(Images(objs[1])).To(BeEmpty())
}
