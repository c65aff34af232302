package gridnode

import "runtime/debug"

const modulePath = "github.com/gridnode/gridnode"

// release is set by the linker in `make dist`.
var release string

// Version returns the version of gridnode that the program was built with.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
