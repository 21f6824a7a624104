package addversion

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/samples"
	"github.com/spr/spr/runtime"
	"github.com/spr/spr/runtime/manifest"
)

const testFile = "provider_test.go"

// order switches the sample service object to the new version, unless that would make the project's tests fail.
// previous are the objects of From.
func (p *Plan) order(previous []client.Object) error {
	file, err := edit.Read(p.Dir, samples.ServiceFile)
	if err != nil {
		return err
	}
	service, err := samples.ParseService(file)
	if err != nil {
		return err
	}
	if service.Version() == "" {
		p.Unordered = "it is missing, or spells out no spec.version"
		return nil
	}
	p.Unordered, err = p.unsuitedResource(service.Version() == p.From, previous)
	if p.Unordered == "" && err == nil {
		p.Unordered, err = p.unsuitedTest()
	}
	if p.Unordered != "" || err != nil {
		return err
	}
	text, err := service.Order(p.Version)
	p.Samples.Write(file, text)
	p.Entries = append(p.Entries, Entry{file.Path, "orders it"})
	return err
}

// unsuitedResource says why the sample user resource cannot be created in the new version, or returns "".
func (p *Plan) unsuitedResource(ordersFrom bool, previous []client.Object) (string, error) {
	file, err := edit.Read(p.Dir, samples.ResourceFile)
	if err != nil {
		return "", err
	}
	resources, err := manifest.Parse(manifest.File{Name: file.Path, Data: file.Text})
	for _, resource := range resources {
		// If the sample already works without a matching CRD in the current version, its kind comes from elsewhere.
		elsewhere := ordersFrom && previous != nil && runtime.Misfit(resource, previous) != ""
		if why := runtime.Misfit(resource, p.Service.Objects); why != "" && !elsewhere {
			return fmt.Sprintf("%s %s,\n  which %s needs", p.Version, why, file.Path), nil
		}
	}
	return "", err
}

// unsuitedTest says why the generated TestPlan would fail with the new version, or is "".
func (p *Plan) unsuitedTest() (string, error) {
	kind := p.answers.Tested
	if kind == "" || slices.ContainsFunc(p.Service.Objects, func(obj client.Object) bool { return obj.GetObjectKind().GroupVersionKind().Kind == kind }) {
		return "", nil
	}
	test, err := edit.Read(p.Dir, testFile)
	if !bytes.Contains(test.Text, []byte(strconv.Quote(kind))) {
		return "", err
	}
	return fmt.Sprintf("%s has no %s, which TestPlan in %s looks for", p.Version, kind, testFile), nil
}
