// Package stack starts real Apache Kafka and MinIO on loopback for tests and benchmarks, and downloads
// them into the user's cache directory on first use. Kafka needs Java 25 and Maven; MinIO needs micromamba.
// Built with the tag docker, it starts both as containers instead.
package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// CacheDir returns the directory for downloaded programs and generated corpora, and creates it.
func CacheDir() (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "replay-tools")
	return dir, os.MkdirAll(dir, 0o755)
}

// EnsureCached returns the named subdirectory of the cache, after calling fill if no earlier call completed it.
// A file lock serializes calls with the same name. The directory does not exist when fill is called.
func EnsureCached(name string, fill func(dir string) error) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	markerPath := filepath.Join(dir, ".complete")
	if _, err := os.Stat(markerPath); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", fmt.Errorf("prepare %s: %w", dir, err)
	}
	return dir, os.WriteFile(markerPath, nil, 0o644)
}

// InstallCondaProgram returns the path of a program from a conda-forge package, which may include a version,
// as in "duckdb-cli=1.5". A program of that name on the PATH takes precedence.
func InstallCondaProgram(ctx context.Context, condaPackage, program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	dir, err := EnsureCached(program, func(dir string) error {
		return runTool(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", dir, "--channel", "conda-forge", condaPackage)
	})
	if err != nil {
		return "", fmt.Errorf("%s is not on the PATH, and conda-forge's %s cannot be installed: %w", program, condaPackage, err)
	}
	return filepath.Join(dir, "bin", program), nil
}

// InstallNPMPackages returns the directory whose node_modules holds the packages. cacheName must change with their versions.
func InstallNPMPackages(ctx context.Context, cacheName string, packages ...string) (string, error) {
	return EnsureCached(cacheName, func(dir string) error {
		return runTool(ctx, "npm", append([]string{"install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", dir}, packages...)...)
	})
}

// InstallPythonPackages returns the interpreter of a virtual environment with the packages, each as NAME==VERSION. It needs Python 3.15.
func InstallPythonPackages(ctx context.Context, packages ...string) (string, error) {
	dir, err := EnsureCached(strings.ReplaceAll(strings.Join(packages, "-"), "==", "-"), func(dir string) error {
		if err := runTool(ctx, "python3", "-m", "venv", dir); err != nil {
			return err
		}
		return runTool(ctx, filepath.Join(dir, "bin", "pip"), append([]string{"install", "--quiet", "--only-binary", ":all:"}, packages...)...)
	})
	return filepath.Join(dir, "bin", "python"), err
}

// InstallDebianProgram returns the path of a program from the first of the packages that apt knows. It unpacks the
// package and does not install it, so no service starts. A program of that name on the PATH takes precedence.
func InstallDebianProgram(ctx context.Context, program string, packages ...string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	const unpackScript = `mkdir "$0" && cd "$0" && for p; do apt-get download -qq "$p" && break; done && dpkg-deb -x ./*.deb . && rm ./*.deb`
	dir, err := EnsureCached(program, func(dir string) error {
		return runTool(ctx, "sh", append([]string{"-c", unpackScript, dir}, packages...)...)
	})
	if err != nil {
		return "", fmt.Errorf("%s is not on the PATH; install it, or run apt-get update: %w", program, err)
	}
	return filepath.Join(dir, "usr", "bin", program), nil
}

// RunCommand runs a tool in dir and returns its stdout. An error includes its stdout and stderr.
func RunCommand(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("run %s: %w\n%s%s", program, err, stdout, &stderr)
	}
	return string(stdout), nil
}

func runTool(ctx context.Context, program string, args ...string) error {
	_, err := RunCommand(ctx, "", program, args...)
	return err
}
