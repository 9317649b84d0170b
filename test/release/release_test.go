//go:build release

// Package release checks what users get from the last commit: the archives, go install, and the image.
// It publishes nothing and pulls no image. It needs git and podman, and fetches goreleaser.
package release

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

var programs = []string{"replayd", "replayctl"}

func TestMain(m *testing.M) { harness.Main(m) }

func runProgram(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	output, err := stack.RunCommand(t.Context(), dir, program, args...)
	harness.RequireNoError(t, err)
	return strings.TrimSpace(output)
}

func cloneRepository(t *testing.T) string {
	dir := t.TempDir()
	repository := runProgram(t, "", "git", "rev-parse", "--show-toplevel")
	runProgram(t, dir, "git", "clone", "--quiet", "file://"+repository, ".")
	return dir
}

// expectDemoSucceeds checks that replayctl demo succeeds in an empty directory with an empty environment.
func expectDemoSucceeds(t *testing.T, bin string) {
	t.Helper()
	output := runProgram(t, t.TempDir(), "env", "-i", filepath.Join(bin, "replayctl"), "demo")
	if !strings.Contains(output, "succeeded") {
		t.Errorf("the demo printed:\n%s", output)
	}
	expectConsoleServes(t, bin)
}

// expectConsoleServes checks that the program contains the console's templates and static files.
func expectConsoleServes(t *testing.T, bin string) {
	t.Helper()
	d := harness.New(t)
	d.BinDir = bin
	console := d.StartConsole("demo", "--ui", "--no-browser")
	console.WaitForText("/failures", "Replay pending events")
	console.WaitForText("/static/console.js", "refreshPage")
	console.WaitForText("/static/console.css", "color-scheme")
}

func TestReleaseArchives_ContainWorkingProgramsForEachPlatform(t *testing.T) {
	goreleaser, err := stack.InstallCondaProgram(t.Context(), "goreleaser", "goreleaser")
	harness.RequireNoError(t, err)
	source := cloneRepository(t)
	runProgram(t, source, "git", "tag", "v99.0.0")
	runProgram(t, source, goreleaser, "release", "--skip", "publish,announce")
	checksums, err := os.ReadFile(filepath.Join(source, "dist", "checksums.txt"))
	harness.RequireNoError(t, err)

	unpacked := t.TempDir()
	for _, goos := range []string{"linux", "darwin"} {
		for _, goarch := range []string{"amd64", "arm64"} {
			name := "replay_99.0.0_" + goos + "_" + goarch
			archive := filepath.Join(source, "dist", name+".tar.gz")
			data, err := os.ReadFile(archive)
			harness.RequireNoError(t, err)
			t.Logf("%s: %.1f MB", name, float64(len(data))/1e6)
			if line := fmt.Sprintf("%x  %s.tar.gz", sha256.Sum256(data), name); !strings.Contains(string(checksums), line) {
				t.Errorf("checksums.txt does not contain %s", line)
			}
			runProgram(t, unpacked, "tar", "-xzf", archive)
			for _, program := range programs {
				info, err := buildinfo.ReadFile(filepath.Join(unpacked, name, program))
				harness.RequireNoError(t, err)
				for key, value := range map[string]string{"GOOS": goos, "GOARCH": goarch, "CGO_ENABLED": "0"} {
					if !slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}) {
						t.Errorf("%s/%s was not built with %s=%s", name, program, key, value)
					}
				}
			}
		}
	}

	harness.RequireNoError(t, os.RemoveAll(source))
	nativeDir := filepath.Join(unpacked, "replay_99.0.0_"+runtime.GOOS+"_"+runtime.GOARCH)
	expectDemoSucceeds(t, nativeDir)
	runProgram(t, nativeDir, "ls", "LICENSE", "docs/deploy.md", "charts/replayd/templates/deployment.yaml", "config/spec.schema.json")
	if version := runProgram(t, nativeDir, "./replayctl", "version"); version != "replayctl v99.0.0" {
		t.Errorf("the version is %q, expected the tag", version)
	}
}

func TestGoInstall_BuildsWorkingPrograms(t *testing.T) {
	bin := t.TempDir()
	runProgram(t, cloneRepository(t), "env", "GOBIN="+bin, "go", "install", "./cmd/...")
	expectDemoSucceeds(t, bin)
	runProgram(t, bin, "./replayd", "--version")
}

// A directory replaces the Dockerfile's first stage, which needs a registry and an engine that runs containers.
func TestImage_HasNonRootUserAndWorkingProgram(t *testing.T) {
	source := cloneRepository(t)
	stage := t.TempDir()
	runProgram(t, source, "env", "CGO_ENABLED=0", "GOOS=linux", "go", "build", "-trimpath", "-ldflags", "-s -w", "-o", stage+"/out/", "./cmd/...")
	runProgram(t, stage, "mkdir", "-p", "empty/scratch", "etc/ssl/certs")
	runProgram(t, stage, "cp", "/etc/ssl/certs/ca-certificates.crt", "etc/ssl/certs")

	store := t.TempDir()
	podman := func(args ...string) string {
		return runProgram(t, source, "podman", append([]string{"--root", store, "--storage-driver", "vfs"}, args...)...)
	}
	podman("build", "--pull=never", "--layers=false", "--build-context", "build="+stage, "--tag", "replayd", ".")
	t.Logf("the image has %s bytes", podman("image", "inspect", "--format", "{{.Size}}", "replayd"))
	got := podman("image", "inspect", "--format", "{{.Config.User}} {{.Config.Entrypoint}}", "replayd")
	if got != "65532:65532 [replayd]" {
		t.Errorf("the image's user and entrypoint are %s", got)
	}

	saved := filepath.Join(t.TempDir(), "image")
	root := t.TempDir()
	podman("save", "--format", "docker-dir", "--output", saved, "replayd")
	layer := podman("image", "inspect", "--format", "{{index .RootFS.Layers 0}}", "replayd")
	listing := runProgram(t, root, "tar", "--numeric-owner", "-xvvf", filepath.Join(saved, strings.TrimPrefix(layer, "sha256:")))
	isOwnedScratchDir := func(line string) bool {
		return strings.HasSuffix(line, " scratch/") && strings.Contains(line, " 65532/65532 ")
	}
	if !slices.ContainsFunc(strings.Split(listing, "\n"), isOwnedScratchDir) {
		t.Errorf("the image's user does not own /scratch:\n%s", listing)
	}
	expectDemoSucceeds(t, filepath.Join(root, "usr/local/bin"))
}
