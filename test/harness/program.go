package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/eventreplay/replay/test/stack"
)

const outputTailBytes = 6000

// Program is a started replayd or replayctl. It is killed when the test ends.
type Program struct {
	*stack.Process
	d           *Deployment
	commandLine string
	stdoutPath  string
	stderrPath  string
}

// Start starts replayd or replayctl with the deployment's environment, and REPLAY_CONFIG naming its settings.
func (d *Deployment) Start(program string, args ...string) *Program {
	d.t.Helper()
	cmd := exec.Command(d.resolveProgram(program), args...)
	cmd.Dir = d.dir
	cmd.Env = []string{"REPLAY_CONFIG=" + d.WriteYAML(d.Settings)}
	if !d.KeepsCatalog {
		cmd.Env = append(cmd.Env, d.formatColdCatalogVariable(program))
	}
	for name, value := range d.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	stdout := d.createOutputFile()
	defer func() { _ = stdout.Close() }()
	stderr := d.createOutputFile()
	defer func() { _ = stderr.Close() }()
	if d.Stdin != nil {
		cmd.Stdin = d.Stdin
	}
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	process, err := stack.StartProcess(cmd)
	RequireNoError(d.t, err)

	p := &Program{
		Process:     process,
		d:           d,
		commandLine: program + " " + strings.Join(args, " "),
		stdoutPath:  stdout.Name(),
		stderrPath:  stderr.Name(),
	}
	d.t.Cleanup(func() {
		p.Kill()
		p.reportOutput(program == "replayd")
	})
	return p
}

// formatColdCatalogVariable returns the environment variable under which no run of program finds a catalog entry.
func (d *Deployment) formatColdCatalogVariable(program string) string {
	if program == "replayd" {
		return "REPLAY_CATALOG_ENABLED=false"
	}
	return "REPLAY_CATALOG_URL=" + filepath.Join(d.dir, newUniqueName("catalog"))
}

// reportOutput fails the test if the exited program logged a data race or a goroutine dump. If the test
// has failed, it logs the output of a replica, or of a program that a signal ended.
func (p *Program) reportOutput(isReplica bool) {
	stderr := p.Stderr()
	if strings.Contains(stderr, "WARNING: DATA RACE") || strings.Contains(stderr, "\ngoroutine ") {
		p.d.t.Errorf("%s reported a data race, panicked or hung:\n%s", p.commandLine, stderr)
		return
	}
	if !p.d.t.Failed() {
		return
	}
	if isReplica || p.Wait() < 0 {
		p.d.t.Logf("%s", p)
	}
}

// resolveProgram returns the path of replayd or replayctl, and builds the working tree on first use.
func (d *Deployment) resolveProgram(program string) string {
	d.t.Helper()
	if d.BinDir != "" {
		return filepath.Join(d.BinDir, program)
	}
	RequireNoError(d.t, buildWorkingTree())
	return filepath.Join(sharedBinDir, program)
}

func (d *Deployment) createOutputFile() *os.File {
	d.t.Helper()
	file, err := os.CreateTemp(d.dir, "output-")
	RequireNoError(d.t, err)
	return file
}

// RunCtl runs replayctl and waits for it to exit.
func (d *Deployment) RunCtl(args ...string) *Program {
	d.t.Helper()
	p := d.Start("replayctl", args...)
	p.ExitCode()
	return p
}

// Stdout returns what the program has printed so far.
func (p *Program) Stdout() string { return p.readOutput(p.stdoutPath) }

// Stderr returns what the program has logged so far.
func (p *Program) Stderr() string { return p.readOutput(p.stderrPath) }

func (p *Program) readOutput(path string) string {
	text, err := os.ReadFile(path)
	RequireNoError(p.d.t, err)
	return string(text)
}

// String returns the command line and the end of its output.
func (p *Program) String() string {
	getTail := func(text string) string { return text[max(0, len(text)-outputTailBytes):] }
	return "$ " + p.commandLine + "\nstdout: " + getTail(p.Stdout()) + "\nstderr: " + getTail(p.Stderr())
}

// ExitCode waits for the program to exit. After the deployment's Timeout, it sends SIGQUIT for a goroutine dump and ends the test.
func (p *Program) ExitCode() int {
	p.d.t.Helper()
	select {
	case <-p.Done():
	case <-time.After(p.d.Timeout):
		p.Signal(syscall.SIGQUIT)
		time.Sleep(time.Second)
		p.d.t.Fatalf("%s did not exit within %v", p.commandLine, p.d.Timeout)
	}
	return p.Wait()
}

// ExpectExitCode waits for the program, and ends the test unless it exits with the given code.
func (p *Program) ExpectExitCode(code int) *Program {
	p.d.t.Helper()
	if actual := p.ExitCode(); actual != code {
		p.d.t.Fatalf("exit code %d, expected %d\n%s", actual, code, p)
	}
	return p
}

// ExpectOutput fails the test unless stderr contains every fragment, ignoring case.
func (p *Program) ExpectOutput(fragments ...string) *Program {
	p.d.t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(strings.ToLower(p.Stderr()), strings.ToLower(fragment)) {
			p.d.t.Errorf("stderr does not contain %q\n%s", fragment, p)
		}
	}
	return p
}
