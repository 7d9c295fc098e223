package daemon

import "runtime/debug"

// Version returns the version that the Go toolchain recorded for this module, or "devel".
func Version() string {
	const module = "github.com/weir/weir"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
