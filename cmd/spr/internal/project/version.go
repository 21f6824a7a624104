package project

const (
	// Runtime is the module that generated projects import.
	Runtime = "github.com/spr/spr"
	// Version is the version of the templates and the runtime.
	Version = "v0.1.0"
)
