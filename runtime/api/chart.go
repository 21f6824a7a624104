package api

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// ChartConfig is a Config that offers a chart. The pull secrets that it names are
// held like its other references.
//
// +kubebuilder:object:generate=false
type ChartConfig interface {
	Config
	GetChartSpec() ChartSpec
}

// ChartSpec is the part of a ProviderConfig's spec that offers a Helm chart.
type ChartSpec struct {
	// Versions are the versions of the service that tenants can choose.
	// +listType=map
	// +listMapKey=version
	// +optional
	Versions []ChartVersion `json:"versions,omitempty"`
}

// ChartVersion says which chart, with which values, makes one version of a service.
type ChartVersion struct {
	// Version is what a tenant puts in spec.version.
	// +kubebuilder:validation:MinLength=1
	Version string `json:"version"`

	// ChartURL is the chart's address: oci://host/path/name in a registry, or
	// https://host/path/name in the repository whose index.yaml is in path. If it is empty,
	// the chart is one that the provider was built with.
	// +kubebuilder:validation:Pattern=`^(oci|https)://.+`
	// +optional
	ChartURL string `json:"chartURL,omitempty"`

	// ChartVersion is the version of the chart.
	// +kubebuilder:validation:MinLength=1
	ChartVersion string `json:"chartVersion"`

	// ChartPullSecret names a Secret in the provider's namespace with the credentials
	// for ChartURL: a .dockerconfigjson, or a username and a password.
	// +optional
	ChartPullSecret string `json:"chartPullSecret,omitempty"`

	// HelmValues override the chart's own values.
	// +kubebuilder:validation:Type=object
	// +optional
	HelmValues *apiextensionsv1.JSON `json:"helmValues,omitempty"`

	// HelmValuesYAML overrides HelmValues. It is text, so that a null, which removes one of
	// the chart's own values, is not dropped by kubectl.
	// +optional
	HelmValuesYAML string `json:"helmValuesYAML,omitempty"`

	// SkipSchemaValidation renders the chart without checking the values against its values.schema.json. A schema that
	// refers to an address cannot be read in a closed network.
	// +optional
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`
}
