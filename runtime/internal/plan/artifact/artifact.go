// Package artifact lists the images and charts that a service pulls from registries. A provider prints the list with
// `images --json`, and `make release` reads it.
package artifact

// List has the sorted artifacts of every offered version.
type List struct {
	// Images are fully qualified.
	Images []string `json:"images,omitempty"`
	// Charts does not include the charts that are embedded in the provider.
	Charts []Chart `json:"charts,omitempty"`
	// Undeclared describes the arguments and variables that look like images, and are not among Images.
	Undeclared []string `json:"-"`
}

// Chart is a chartURL and its chartVersion.
type Chart struct {
	URL     string `json:"url"`
	Version string `json:"version"`
}
