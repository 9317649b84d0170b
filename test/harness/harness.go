// Package harness drives the built replayd and replayctl from outside, as a user would.
//
// A test package calls Main from its TestMain, and each test calls New for a deployment of its own.
// The servers are embedded ones, or Apache Kafka and MinIO under the build tag integration.
package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/eventreplay/replay/test/stack"
)

// T is the part of testing.TB that the harness uses, so that the benchmark program can implement it.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Store is an S3 server that accepts the credentials in package stack.
type Store interface {
	Endpoint() string
	UploadDir(bucket, dir string) error
}

// Servers are what a deployment connects to.
type Servers struct {
	Broker string
	Store  Store
}

var (
	sharedServers Servers
	sharedBinDir  = filepath.Join(os.TempDir(), fmt.Sprintf("replay-bin-%d-%d", os.Getpid(), time.Now().UnixNano()))
)

// Main starts the servers that a package's tests share, runs the tests and exits.
func Main(m interface{ Run() int }) {
	servers, stop, err := startServers()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	sharedServers = servers
	code := m.Run()
	stop()
	RemovePrograms()
	os.Exit(code)
}

// GetSharedServers returns the servers that Main started.
func GetSharedServers() Servers { return sharedServers }

// buildWorkingTree builds the working tree's programs into sharedBinDir, once.
var buildWorkingTree = sync.OnceValue(func() error {
	sourceDir, err := FindSourceDir()
	if err != nil {
		return err
	}
	return BuildPrograms(sourceDir, sharedBinDir)
})

// FindSourceDir returns the root directory of the product's module.
func FindSourceDir() (string, error) {
	dir, err := stack.RunCommand(context.Background(), "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/eventreplay/replay")
	return strings.TrimSpace(dir), err
}

// BuildPrograms creates binDir and builds replayd and replayctl into it, with the race detector if this
// process has it. sourceDir is the root of the product's module.
func BuildPrograms(sourceDir, binDir string) error {
	if err := os.Mkdir(binDir, 0o700); err != nil {
		return err
	}
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binDir} // linking without DWARF is faster
	if isRaceEnabled() {
		args = append(args, "-race")
	}
	args = append(args, "github.com/eventreplay/replay/cmd/replayd", "github.com/eventreplay/replay/cmd/replayctl")
	if _, err := stack.RunCommand(context.Background(), sourceDir, "go", args...); err != nil {
		return fmt.Errorf("build replayd and replayctl: %w", err)
	}
	return nil
}

func isRaceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// RemovePrograms deletes the built programs. Main calls it.
func RemovePrograms() { _ = os.RemoveAll(sharedBinDir) }

// SelectBySoak returns full under make soak, and otherwise short.
func SelectBySoak[V any](short, full V) V {
	if os.Getenv("TEST_SOAK") == "1" {
		return full
	}
	return short
}

// EnvInt returns the number in an environment variable, or fallback if it is not set.
func EnvInt(t T, name string, fallback int) int {
	t.Helper()
	if os.Getenv(name) == "" {
		return fallback
	}
	number, err := strconv.Atoi(os.Getenv(name))
	RequireNoError(t, err)
	return number
}

// RequireNoError ends the test if err is not nil.
func RequireNoError(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
