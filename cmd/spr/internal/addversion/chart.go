package addversion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/samples"
	"github.com/spr/spr/runtime"
	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/manifest"
)

var embedsCharts = regexp.MustCompile(`(?m)^\s*//go:embed .*\bcharts\b`)

// addChart returns the objects of From, if they can be rendered.
func (p *Plan) addChart(ctx context.Context) ([]client.Object, error) {
	file, err := edit.Read(p.Dir, samples.ConfigFile)
	if err != nil {
		return nil, err
	}
	config, err := samples.ParseConfig(file)
	if err != nil {
		return nil, err
	}
	var offered []string
	for _, v := range config.Versions {
		offered = append(offered, v.Version)
	}
	if err := p.choose(offered, samples.ConfigFile); err != nil {
		return nil, err
	}
	like := slices.Index(offered, p.From)
	entry, inputs, err := p.readChart(ctx, config.Versions[like])
	if err != nil {
		return nil, err
	}
	text, err := config.Offer(entry, like)
	if err != nil {
		return nil, err
	}
	p.Samples.Write(file, text)
	p.Entries = append(p.Entries, Entry{file.Path, "offers it, with the values of " + cmp.Or(p.Values, p.From)})

	var previous []client.Object
	old, err := p.offeredChart(ctx, config.Versions[like])
	if err == nil {
		p.Forecast, previous, err = p.site().Charts(ctx, p.answers.Release(), old, inputs)
	}
	p.Uncompared = err
	return previous, ctx.Err()
}

// readChart reads the new chart, and returns its entry in the ProviderConfig.
func (p *Plan) readChart(ctx context.Context, old api.ChartVersion) (entry api.ChartVersion, inputs runtime.ChartInputs, err error) {
	entry, err = p.withValues(old)
	inputs.SkipSchema = p.SkipSchema || old.SkipSchemaValidation
	entry.SkipSchemaValidation = inputs.SkipSchema
	if err == nil {
		inputs.Values, err = runtime.ValuesOf(entry)
	}
	if err == nil && !runtime.IsPulled(p.Chart) {
		err = p.requireEmbedding()
	}
	if err != nil {
		return entry, inputs, err
	}
	answers := p.answers
	answers.ServiceVersion = p.Version
	answers, service, err := project.ReadChart(ctx, answers, p.Chart, project.Chart{Values: inputs.Values, SkipSchemaValidation: inputs.SkipSchema})
	if err == nil {
		err = p.accept(ctx, answers, service)
	}
	if err != nil {
		return entry, inputs, err
	}
	entry.ChartURL, entry.ChartVersion = answers.Chart.URL, answers.Chart.Version
	if entry.ChartURL == "" {
		entry.ChartVersion, err = p.embed(entry.ChartVersion)
	} else if hostOf(entry.ChartURL) == hostOf(old.ChartURL) { // Credentials are never sent to another host.
		entry.ChartPullSecret = old.ChartPullSecret
	}
	inputs.Chart, inputs.Source = service.Chart, sourceOf(entry, service.Chart)
	return entry, inputs, err
}

// withValues returns the new entry with its values. As with `helm upgrade`, a values file replaces the old values.
func (p *Plan) withValues(old api.ChartVersion) (api.ChartVersion, error) {
	if p.Values == "" {
		return api.ChartVersion{Version: p.Version, HelmValues: old.HelmValues, HelmValuesYAML: old.HelmValuesYAML}, nil
	}
	entry := api.ChartVersion{Version: p.Version, HelmValues: &apiextensionsv1.JSON{Raw: []byte("{}")}}
	values, err := project.ReadValues(p.Values)
	if values == nil {
		return entry, err
	}
	entry.HelmValues.Raw = values
	nulls, err := project.Chart{Values: values}.Nulls()
	if nulls == nil {
		return entry, err
	}
	text, err := yaml.JSONToYAML(nulls)
	entry.HelmValuesYAML = string(text)
	return entry, err
}

// requireEmbedding rejects a local chart if the project only pulls charts and embeds none.
func (p *Plan) requireEmbedding() error {
	if p.answers.Chart.URL == "" {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(p.Dir), "*.go") // The pattern is valid.
	for _, name := range names {
		if file, err := edit.Read(p.Dir, name); err != nil || embedsCharts.Match(file.Text) {
			return err
		}
	}
	return errors.New(`the provider pulls its charts, and would not see one in charts/; give an oci:// or https://HOST/PATH/NAME address.
To build this one in, first give plan.go the import "embed", "Files: files" in its chart.Release, and:
  //go:embed all:charts
  var files embed.FS`)
}

// embed returns the name of the new chart in charts/: its own version, or the service's if another chart has that.
func (p *Plan) embed(own string) (string, error) {
	for _, name := range []string{own, p.Version} {
		switch there, err := runtime.ReadEmbeddedChart(os.DirFS(p.Dir), name); {
		case err != nil:
			return name, p.fill(path.Join("charts", name), "its chart")
		case digest(there) == digest(p.Service.Chart):
			p.Entries = append(p.Entries, Entry{path.Join("charts", name), "has this chart already"})
			return name, nil
		}
	}
	return "", fmt.Errorf("charts/%s holds another chart of that version; raise the version in Chart.yaml, or choose another VERSION", p.Version)
}

// offeredChart reads an offered chart as the provider would, but with the author's credentials.
func (p *Plan) offeredChart(ctx context.Context, v api.ChartVersion) (inputs runtime.ChartInputs, err error) {
	switch {
	case v.ChartURL == "":
		inputs.Chart, err = runtime.ReadEmbeddedChart(os.DirFS(p.Dir), v.ChartVersion)
	case runtime.IsPulled(v.ChartURL):
		inputs.Chart, err = runtime.ReadChart(ctx, sourceOf(v, nil))
	default:
		err = errors.New("its chartURL is not in an oci:// registry or an https:// repository")
	}
	if err != nil {
		return inputs, err
	}
	inputs.Source, inputs.SkipSchema = sourceOf(v, inputs.Chart), v.SkipSchemaValidation
	inputs.Values, err = runtime.ValuesOf(v)
	return inputs, err
}

// sourceOf returns the address of a pulled chart, or the digest of an embedded one.
func sourceOf(v api.ChartVersion, chart *runtime.Chart) string {
	if v.ChartURL == "" {
		return digest(chart)
	}
	return project.Chart{URL: strings.TrimSuffix(v.ChartURL, "/"), Version: v.ChartVersion}.Reference()
}

// digest is the same for a folder and its archive, whose files are read in different orders.
func digest(chart *runtime.Chart) string {
	sorted := slices.SortedFunc(slices.Values(chart.Files), func(a, b manifest.File) int { return cmp.Compare(a.Name, b.Name) })
	return (&runtime.Chart{Files: sorted}).Digest()
}

func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Host
	}
	return ""
}
