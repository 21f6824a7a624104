// Package artifact names what a service takes from registries. A provider prints
// it with `images --json`, and `make release` reads it.
package artifact

// List is that of every version on offer. Both parts are sorted.
type List struct {
	// Images each have their registry.
	Images []string `json:"images,omitempty"`
	// Charts leaves out those that the provider was built with.
	Charts []Chart `json:"charts,omitempty"`
}

// Chart is a chartURL and its chartVersion.
type Chart struct {
	URL     string `json:"url"`
	Version string `json:"version"`
}
