//go:build integration

package deploy

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

func TestChart_ConsoleIsReadOnlyAndHasItsOwnCredentials(t *testing.T) {
	t.Parallel()
	if settings := renderChart(t, "secrets.yaml")["ConfigMap/replayd-console"].Data["settings.yaml"]; !strings.Contains(settings, "username: viewer") {
		t.Errorf("the console's settings are %q, expected the user viewer", settings)
	}
	d := harness.New(t)
	broker, serviceSecrets := startSecuredBroker(t, d.Topic)
	resources := renderChart(t, "secrets.yaml", "settings.kafka.brokers={"+broker+"}", "console.kafka.username=replay") // the broker's only user
	var deployment struct{ Template struct{ Spec pod } }
	harness.RequireNoError(t, resources["Deployment/replayd-console"].Spec.Decode(&deployment))
	p := deployment.Template.Spec
	container := p.Containers[0]
	for _, volume := range p.Volumes {
		if !slices.Contains([]string{"", "cluster-ca", "viewer"}, volume.Secret.Name) {
			t.Errorf("the console mounts the service's Secret %s", volume.Secret.Name)
		}
	}
	if len(container.EnvFrom) > 0 || !slices.Contains(container.Args, "--allow-host=replay.example.com") {
		t.Errorf("the container is %+v, expected its host, and no variables from the service's Secret", container)
	}

	p.mountVolumes(t, d, resources, map[string]files{"cluster-ca": serviceSecrets["cluster-ca"], "viewer": serviceSecrets["user"]})
	console := d.StartConsole(append(container.Args, "--listen=127.0.0.1:0")...)
	console.WaitForText("/", "replayd has never started") // it has logged in
	for path, expectedStatus := range map[string]int{container.Readiness.HTTPGet.Path: http.StatusOK, "/new": http.StatusForbidden} {
		if status, _ := console.Get(path); status != expectedStatus {
			t.Errorf("%s has status %d, expected %d", path, status, expectedStatus)
		}
	}

	const requiredKey = "console.kafka.password.existingSecret"
	_, err := stack.RunCommand(t.Context(), "", locateProgram(t, "helm"), buildTemplateArgs("secrets.yaml", requiredKey+"=")...)
	if err == nil || !strings.Contains(err.Error(), requiredKey) {
		t.Errorf("a console without its own password gives %v, expected an error about %s", err, requiredKey)
	}
}
