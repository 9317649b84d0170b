//go:build !docker

package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	listenHost   = loopbackHost
	logTailBytes = 4000
)

const kafkaPOM = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>kafka-jars</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>` + kafkaVersion + `</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`

// program is a server run as a child process, with its data and log in a temporary directory.
type program struct {
	dir     string
	argv    []string
	env     []string
	process *Process
}

func newKafkaServer(ctx context.Context, config kafkaServerConfig) (server, error) {
	installDir, err := EnsureCached("kafka-"+kafkaVersion, func(dir string) error { return fetchKafka(ctx, dir) })
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "replay-kafka-")
	if err != nil {
		return nil, err
	}
	classPath := filepath.Join(installDir, "libs", "*")
	configPath := filepath.Join(dir, "server.properties")
	jvmOptions := []string{"-Xms1g", "-Xmx1g"}
	if config.hasPeers {
		// The first clean shutdown saves the loaded classes, which makes each restart faster.
		jvmOptions = slices.Concat(peerJVMOptions, []string{"-XX:+AutoCreateSharedArchive", "-XX:SharedArchiveFile=" + filepath.Join(dir, "classes.jsa"), "-Xlog:cds*=off"})
	}
	args := []string{"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath, "kafka.Kafka", configPath}
	p := &program{dir: dir, argv: slices.Concat([]string{"java"}, jvmOptions, args)}
	if err := writeKafkaConfig(configPath, filepath.Join(dir, "data"), config.properties); err != nil {
		p.remove()
		return nil, err
	}
	err = runTool(ctx, "java", "-XX:TieredStopAtLevel=1", "-cp", classPath,
		"kafka.tools.StorageTool", "format", "--cluster-id", kafkaClusterID, "--config", configPath)
	if err != nil {
		p.remove()
		return nil, err
	}
	return p, nil
}

func writeKafkaConfig(path, dataDir string, properties map[string]string) error {
	var text strings.Builder
	fmt.Fprintf(&text, "log.dirs=%s\n", dataDir)
	for key, value := range properties {
		fmt.Fprintf(&text, "%s=%s\n", key, value)
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}

func fetchKafka(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	pom := filepath.Join(dir, "pom.xml")
	if err := os.WriteFile(pom, []byte(kafkaPOM), 0o644); err != nil {
		return err
	}
	return runTool(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom,
		"dependency:copy-dependencies", "-DoutputDirectory="+filepath.Join(dir, "libs"))
}

func newMinIOServer(ctx context.Context, port int, env map[string]string) (server, error) {
	minio, err := InstallCondaProgram(ctx, "minio-server", "minio")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "replay-minio-")
	if err != nil {
		return nil, err
	}
	p := &program{dir: dir, argv: []string{minio, "server", "--quiet", "--address", Loopback(port),
		"--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data")}}
	for name, value := range env {
		p.env = append(p.env, name+"="+value)
	}
	return p, nil
}

func (p *program) getLogPath() string { return filepath.Join(p.dir, "server.log") }

func (p *program) start(context.Context) error {
	log, err := os.Create(p.getLogPath())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), p.env...)
	cmd.Stdout = log
	cmd.Stderr = log
	p.process, err = StartProcess(cmd)
	return err
}

func (p *program) stop(gracePeriod time.Duration) {
	switch {
	case p.process == nil:
	case gracePeriod == 0:
		p.process.Kill()
	default:
		p.process.Stop(gracePeriod)
	}
}

func (p *program) freeze(context.Context) error { return p.process.cmd.Process.Signal(syscall.SIGSTOP) }

func (p *program) unfreeze(context.Context) error {
	return p.process.cmd.Process.Signal(syscall.SIGCONT)
}

func (p *program) hasExited() bool { return p.process.Exited() }

func (p *program) readLogs() string {
	text, _ := os.ReadFile(p.getLogPath())
	return string(text[max(0, len(text)-logTailBytes):])
}

func (p *program) remove() {
	p.stop(0)
	_ = os.RemoveAll(p.dir)
}
