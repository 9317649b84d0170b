// Package program provides the process setup that replayd and replayctl share.
package program

import (
	"cmp"
	"os"
	"runtime/debug"
	"runtime/pprof"
)

// version is set by the linker in a release or an image.
var version string

// Version returns the release version, or else the module version from the build info.
func Version() string {
	var moduleVersion string
	if info, ok := debug.ReadBuildInfo(); ok {
		moduleVersion = info.Main.Version
	}
	return cmp.Or(version, moduleVersion, "(devel)")
}

// StartProfile writes a CPU profile to $REPLAY_CPU_PROFILE, if that is set, until stop is called.
func StartProfile() (stop func(), err error) {
	path := os.Getenv("REPLAY_CPU_PROFILE")
	if path == "" {
		return func() {}, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	stop = func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}
	return stop, pprof.StartCPUProfile(file)
}

// ConfigureGC lowers the GC target to 25% unless $GOGC is set. Most of the heap is
// pointer-free buffers, so frequent collections are cheap.
func ConfigureGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}
