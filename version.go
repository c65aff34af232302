package gridnode

import "runtime/debug"

const modulePath = "github.com/gridnode/gridnode"

// Version returns the version of gridnode that the program was built with.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
