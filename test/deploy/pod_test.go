//go:build integration

package deploy

import (
	"crypto/tls"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

type files = map[string]string

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

// pod is the part of a pod's spec that determines replayd's files and environment.
type pod struct {
	Containers []struct {
		Args    []string
		Env     []struct{ Name, Value string }
		EnvFrom []struct {
			SecretRef struct{ Name string } `yaml:"secretRef"`
		} `yaml:"envFrom"`
		Ports []struct {
			ContainerPort int `yaml:"containerPort"`
		}
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
		Resources struct{ Requests map[string]string }
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
	}
	Volumes []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
		Secret    struct {
			Name  string `yaml:"secretName"`
			Items []struct{ Key, Path string }
		}
	}
}

// getVolumeFiles returns the files that Kubernetes would put into a volume.
func (p *pod) getVolumeFiles(t *testing.T, name string, resources map[string]*resource, secrets map[string]files) files {
	for _, volume := range p.Volumes {
		switch {
		case volume.Name != name:
		case volume.ConfigMap.Name != "":
			return resources["ConfigMap/"+volume.ConfigMap.Name].Data
		case volume.Secret.Items == nil:
			return secrets[volume.Secret.Name]
		default:
			selected := files{}
			for _, item := range volume.Secret.Items {
				selected[item.Path] = secrets[volume.Secret.Name][item.Key]
			}
			return selected
		}
	}
	t.Fatalf("the pod mounts %s, which is not among its volumes", name)
	return nil
}

// mountVolumes populates the mounts beneath a temporary directory, and sets the variables of d.
func (p *pod) mountVolumes(t *testing.T, d *harness.Deployment, resources map[string]*resource, secrets map[string]files) {
	dir := t.TempDir()
	container := p.Containers[0]

	var replacements []string
	for _, mount := range container.Mounts {
		path := filepath.Dir(mount.Path) // secrets.dir is the parent of its mounts
		if path == "/" {
			path = mount.Path
		}
		replacements = append(replacements, path, dir+path)
	}
	relocate := strings.NewReplacer(replacements...).Replace
	for _, mount := range container.Mounts {
		harness.RequireNoError(t, os.MkdirAll(dir+mount.Path, 0o700))
		for name, text := range p.getVolumeFiles(t, mount.Name, resources, secrets) {
			if mount.Name == "settings" {
				text = relocate(text)
			}
			harness.WriteFile(t, dir+mount.Path, name, text)
		}
	}
	for _, from := range container.EnvFrom {
		maps.Copy(d.Env, secrets[from.SecretRef.Name])
	}
	for _, variable := range container.Env {
		d.Env[variable.Name] = relocate(variable.Value)
	}
}

// startPod emulates a kubelet in a temporary directory: it populates the mounts, sets the variables, starts replayd
// and waits for its probes. Only the mounts' paths and the listening address differ from what was rendered.
func startPod(t *testing.T, d *harness.Deployment, resources map[string]*resource, secrets map[string]files) {
	var deployment struct{ Template struct{ Spec pod } }
	harness.RequireNoError(t, resources["Deployment/"+job].Spec.Decode(&deployment))
	p := deployment.Template.Spec
	p.mountVolumes(t, d, resources, secrets)
	container := p.Containers[0]
	listen := `":` + strconv.Itoa(container.Ports[0].ContainerPort) + `"`
	if !strings.Contains(readFile(t, d.Env["REPLAY_CONFIG"]), listen) {
		t.Errorf("the settings do not listen on the container's port, %s", listen)
	}

	addr := harness.UnusedAddr(t)
	d.Env["REPLAY_HTTP_LISTEN"] = addr
	replica := d.WaitForLeader(&harness.Replica{Program: d.Start("replayd"), Addr: addr})
	for _, path := range []string{container.Liveness.HTTPGet.Path, container.Readiness.HTTPGet.Path} {
		d.WaitUntil("the probe of "+path, func() bool {
			status, _ := replica.Get(path)
			return status == http.StatusOK
		})
	}
}

// startSecuredBroker starts a broker that requires TLS, a client certificate and SCRAM authentication.
// It returns the Secrets that ci/secrets.yaml names for them.
func startSecuredBroker(t *testing.T, topic string) (addr string, secrets map[string]files) {
	certificate, err := stack.NewCertificate("replay")
	harness.RequireNoError(t, err)
	pair, err := tls.X509KeyPair([]byte(certificate.PEM), []byte(certificate.KeyPEM))
	harness.RequireNoError(t, err)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, topic),
		kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "replay", stack.Password))
	harness.RequireNoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0], map[string]files{
		"cluster-ca": {"ca.crt": certificate.PEM},
		"user":       {"user.crt": certificate.PEM, "user.key": certificate.KeyPEM, "password": stack.Password},
	}
}

func TestChart_RenderedSettingsRunReplay(t *testing.T) {
	forEachValuesFile(t, func(t *testing.T, valuesFile string) {
		const events = 200
		d := harness.New(t)
		dir := harness.GenerateArchive(t, sample.Options{Events: events, Files: 2})
		spec := harness.S3Spec(d.Upload(dir)).Set("order", "received")
		broker := d.Broker
		var secrets map[string]files
		if valuesFile == "secrets.yaml" {
			broker, secrets = startSecuredBroker(t, d.Topic)
			secrets["replay-identity"] = files{"identity": d.Start("replayd", "identity").ExpectExitCode(0).Stdout()}
			secrets["replay-source"] = files{"ACCESS": stack.AccessKey, "SECRET": stack.SecretKey}
			secrets["storage"] = files{"AWS_ACCESS_KEY_ID": stack.AccessKey, "AWS_SECRET_ACCESS_KEY": stack.SecretKey}
			d.Env["AWS_SECRET_ACCESS_KEY"] = "replaced by the Secret"
		}
		resources := renderChart(t, valuesFile,
			"settings.kafka.brokers={"+broker+"}",
			"settings.namespace="+d.Namespace,
			"settings.ingest.topic="+d.Topic)
		startPod(t, d, resources, secrets)

		replay := func(id string) {
			d.Submit(id, spec.Set("force", true))
			if run := d.WaitForSuccess(id); run.Events.Delivered != events {
				t.Errorf("run %s delivered %d events, expected %d", id, run.Events.Delivered, events)
			}
		}
		replay("default-credentials")
		if secrets == nil {
			return
		}
		d.RunCtl("create", "secret", "-f", d.WriteYAML(harness.Document{"id": "stored", "values": secrets["replay-source"]})).ExpectExitCode(0)
		spec.Set("sourceConfig.source.s3.credentials", harness.Document{"accessKey": "$$secret.ACCESS$$", "secretKey": "$$secret.SECRET$$"})
		for _, secret := range []string{"replay-source", "stored"} {
			spec.Set("sourceConfig.source.secretRef", secret)
			replay(secret)
		}
	})
}
