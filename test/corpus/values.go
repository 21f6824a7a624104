package main

import (
	"encoding/json"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// changeMarker is the pod annotation that the change of values adds.
const changeMarker = "corpus.example.com/changed"

// values are a chart's values, whose shape only the chart knows.
type values = map[string]any

// changeFor returns the values for the chart's upgrade, as JSON.
func changeFor(path string) (string, error) {
	chart, err := loader.Load(path)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(chooseChange(chart.Values))
	return string(data), err
}

// chooseChange uses only keys that the chart has, because its schema may forbid others. It adds a pod annotation where
// the chart offers that. Otherwise it repeats a default: the release's values then differ, so both tools render again.
func chooseChange(defaults values) values {
	if change := annotatePods(defaults); len(change) > 0 {
		return change
	}
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		if defaults[key] != nil {
			return values{key: defaults[key]}
		}
	}
	return values{"global": values{}} // The chart has no values, and Helm reserves this key.
}

// annotatePods sets the marker in every empty podAnnotations, because some belong to components that are switched off.
func annotatePods(defaults values) values {
	change := values{}
	for key, value := range defaults {
		nested, isMap := value.(values)
		if isMap && key == "podAnnotations" && len(nested) == 0 {
			change[key] = values{changeMarker: "yes"}
		} else if below := annotatePods(nested); len(below) > 0 {
			change[key] = below
		}
	}
	return change
}
