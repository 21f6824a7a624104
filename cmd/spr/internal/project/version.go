package project

// Runtime is the module that generated projects import.
const Runtime = "github.com/spr/spr"

// Version is the version of the templates and the runtime. `make dist` stamps it.
var Version = "v0.3.0"
