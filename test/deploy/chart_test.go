//go:build integration

package deploy

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// forEachValuesFile runs a parallel subtest for each file in the chart's ci directory.
func forEachValuesFile(t *testing.T, test func(t *testing.T, valuesFile string)) {
	t.Parallel()
	files, err := os.ReadDir(chart + "/ci")
	harness.RequireNoError(t, err)
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			t.Parallel()
			test(t, file.Name())
		})
	}
}

func TestChart_PassesLint(t *testing.T) {
	forEachValuesFile(t, func(t *testing.T, valuesFile string) {
		runProgram(t, "helm", "lint", "--strict", chart, "--values", chart+"/ci/"+valuesFile)
	})
}

func TestChart_OptionalResourcesAreOptIn(t *testing.T) {
	t.Parallel()
	always := []string{"ConfigMap/replayd", "Deployment/replayd", "Service/replayd", "ServiceAccount/replayd"}
	for valuesFile, expected := range map[string][]string{
		"minimal.yaml": always,
		"full.yaml": slices.Concat(always, []string{"NetworkPolicy/replayd", "PodDisruptionBudget/replayd", "PrometheusRule/replayd",
			"ServiceMonitor/replayd", "ConfigMap/replayd-dashboard-archive", "ConfigMap/replayd-dashboard-replays", "ConfigMap/replayd-dashboard-service"}),
	} {
		slices.Sort(expected)
		if got := slices.Sorted(maps.Keys(renderChart(t, valuesFile))); !slices.Equal(got, expected) {
			t.Errorf("%s gives %v, expected %v", valuesFile, got, expected)
		}
	}
}

func TestChart_LimitsAndRequestsScratchSize(t *testing.T) {
	t.Parallel()
	for override, expectedRequest := range map[string]string{
		"resources.requests.cpu=1":                 "3Gi",
		"resources=null":                           "3Gi",
		"resources.requests.ephemeral-storage=5Gi": "5Gi",
		"resources.limits.ephemeral-storage=1Gi":   "",
		"scratch.storageClassName=fast":            "",
	} {
		resources := renderChart(t, "minimal.yaml", "scratch.size=3Gi", override)
		if settings := resources["ConfigMap/"+job].Data["settings.yaml"]; !strings.Contains(settings, `scratchLimit: "3Gi"`) {
			t.Errorf("--set %s gives no scratchLimit of 3Gi:\n%s", override, settings)
		}
		var deployment struct{ Template struct{ Spec pod } }
		harness.RequireNoError(t, resources["Deployment/"+job].Spec.Decode(&deployment))
		if got := deployment.Template.Spec.Containers[0].Resources.Requests["ephemeral-storage"]; got != expectedRequest {
			t.Errorf("--set %s requests %q of ephemeral-storage, expected %q", override, got, expectedRequest)
		}
	}
}

func TestChart_RejectsInvalidValuesByName(t *testing.T) {
	t.Parallel()
	for set, expectedKey := range map[string]string{
		"image.repository=":               "image.repository",
		"image.tag=":                      "image.tag",
		"replicas=3":                      "replicas",
		"settings.kafka.brokers=null":     "settings.kafka.brokers",
		"settings.kafka.sasl.password=x":  "password",
		"settings.scratchDir=/x":          "scratchDir",
		"settings.slices=0":               "slices",
		"settings.ingest.topik=x":         "topik",
		"settings.sinks.pq.format=csv":    "format",
		"kafka.password.existingSecret=x": "sasl.mechanism",
	} {
		_, err := stack.RunCommand(t.Context(), "", locateProgram(t, "helm"), buildTemplateArgs("minimal.yaml", set)...)
		if err == nil || !strings.Contains(err.Error(), expectedKey) {
			t.Errorf("--set %s gives %v, expected an error about %s", set, err, expectedKey)
		}
	}
}

func TestAlerts_PassRuleTestsAndLinkToRunbook(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rules := renderAlertRules(t)
	tests := readFile(t, chart+"/tests/alerts.yaml")
	harness.WriteFile(t, dir, "rules.yaml", rules)
	runProgram(t, "promtool", "test", "rules", harness.WriteFile(t, dir, "alerts.yaml", tests))

	sections := map[string]string{}
	for _, section := range strings.Split(readFile(t, root+"/docs/runbook.md"), "\n## ")[1:] {
		heading, text, _ := strings.Cut(section, "\n")
		sections[strings.ToLower(strings.ReplaceAll(heading, " ", "-"))] = text
	}
	alerts := regexp.MustCompile(`(?s)alert: (\w+).*?runbook\.md#([a-z-]+)`).FindAllStringSubmatch(rules, -1)
	if count := strings.Count(rules, "alert: "); len(alerts) != count || len(sections) != count {
		t.Errorf("%d alerts have %d links to the runbook's %d sections", count, len(alerts), len(sections))
	}
	for _, alert := range alerts {
		name := alert[1]
		anchor := alert[2]
		if !strings.Contains(sections[anchor], "`"+name+"`") {
			t.Errorf("the runbook has no section #%s about %s", anchor, name)
		}
		if !strings.Contains(tests, "runbook.md#"+anchor) {
			t.Errorf("no rule test sees %s fire", name)
		}
	}
}
