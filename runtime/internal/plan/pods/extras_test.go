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

func TestAnImageInAnArgumentIsPointedOutUntilItIsDeclared(t *testing.T) {
	g := NewWithT(t)
	objs := parseObjects(g, `
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{
  args: ["--helper=example.com/helper:1", "--db=db.example.com:5432", "--url=https://example.com/a:1", "--listen=localhost:80"],
  env: [{name: AGENT_IMAGE, value: "agent:2"}, {name: NAME, value: agent}]}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {config: "runner: {image: 'example.com/helper:3'}, other: example.com/helpers:1"}}
`)
	g.Expect(UndeclaredImages(objs, nil)).To(ConsistOf("example.com/helper:1, in Pod home/a", "agent:2, in Pod home/a"))

	declared := []string{"example.com/helper", "agent", "example.com/built-in:4"}
	g.Expect(UndeclaredImages(objs, declared)).To(BeEmpty())
	g.Expect(MirrorDeclared(objs, declared, mirrors)).To(ConsistOf("example.com/helper:1", "example.com/helper:3", "docker.io/library/agent:2", "example.com/built-in:4"))
	container := specOf(objs[0]).Containers[0]
	g.Expect([]string{container.Args[0], container.Env[0].Value, container.Env[1].Value}).
		To(HaveExactElements("--helper=example.com/all/helper:1", "mirror.example.com/hub/library/agent:2", "agent"))
	g.Expect(objs[1].Content.Object["data"]).To(HaveKeyWithValue("config", "runner: {image: 'example.com/all/helper:3'}, other: example.com/helpers:1"))
}
