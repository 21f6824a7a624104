package helm

import (
	"encoding/json"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/manifest"
)

// MergeValues returns the operator's values with the author's on top, as JSON with sorted keys.
func MergeValues(version api.ChartVersion, overrides any) ([]byte, error) {
	if input.AliasGrowth([]byte(version.HelmValuesYAML)) > manifest.MaxSize {
		return nil, fmt.Errorf("expanding the YAML aliases takes helmValuesYAML past the limit of %d MiB", manifest.MaxSize>>20)
	}
	text, err := loader.LoadValues(strings.NewReader(version.HelmValuesYAML))
	if err != nil {
		return nil, fmt.Errorf("helmValuesYAML: %w", err)
	}
	merged := map[string]any{}
	for _, layer := range []any{version.HelmValues, text, overrides} {
		var values map[string]any
		data, err := json.Marshal(layer)
		if err == nil {
			err = json.Unmarshal(data, &values)
		}
		if err != nil {
			return nil, fmt.Errorf("the values for the chart: %w", err)
		}
		merged = loader.MergeMaps(merged, values)
	}
	return json.Marshal(merged)
}
