//go:build !integration

package reference

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/test/harness"
)

// recordingRegisterer lists metrics as they are registered. A scrape would miss those that have no series yet.
type recordingRegisterer struct {
	prometheus.Registerer
	metrics []string
}

func (d *recordingRegisterer) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		kind := "histogram"
		switch collector.(type) {
		case prometheus.Gauge, *prometheus.GaugeVec:
			kind = "gauge"
		case prometheus.Counter, *prometheus.CounterVec:
			kind = "counter"
		}
		descriptions := make(chan *prometheus.Desc, 1)
		collector.Describe(descriptions)
		text := (<-descriptions).String()
		name := findCaptures(`fqName: "(\w+)"`, text)[0]
		labels := findCaptures(`variableLabels: {(.*?)}`, text)
		d.metrics = append(d.metrics, formatMetricSignature(name, kind, labels))
	}
}

func formatMetricSignature(name, kind string, labels []string) string {
	return fmt.Sprintf("the %s %s{%s}", kind, name, strings.Join(labels, ","))
}

func TestMetricsPage_ListsEveryMetric(t *testing.T) {
	const page = "docs/metrics.md"
	var registerer recordingRegisterer
	metrics.New(&registerer, "test")
	var documented []string
	for _, row := range readTableRows(t, page, "Metric") {
		documented = append(documented, formatMetricSignature(findCodeSpans(row[0])[0], strings.TrimSpace(row[1]), findCodeSpans(row[2])))
	}
	expectSameNames(t, page, documented, registerer.metrics)

	for _, other := range listManualPages(t) {
		for _, name := range findCaptures(`\b(replay_\w+?)(?:_bucket)?\b`, readFile(t, other)) {
			if !slices.Contains(readTableColumn(t, page, "Metric", 0), name) {
				t.Errorf("%s names %s, which is no metric", other, name)
			}
		}
	}
}

func TestMetricsPage_ListsEveryLabelValue(t *testing.T) {
	const page = "docs/metrics.md"
	documentedValues := map[string][]string{}
	for _, row := range readTableRows(t, page, "Metric") {
		documentedValues[findCodeSpans(row[0])[0]] = findCodeSpans(row[3])
	}
	registry := prometheus.NewRegistry()
	metrics.New(registry, "test")
	families, err := registry.Gather()
	harness.RequireNoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				name := label.GetName()
				if name == "version" || name == "reason" { // reasons have their own table
					continue
				}
				if label.GetValue() == "" { // Prometheus drops an empty label
					continue
				}
				if !slices.Contains(documentedValues[family.GetName()], label.GetValue()) {
					t.Errorf("%s does not list %s{%s=%q}", page, family.GetName(), name, label.GetValue())
				}
			}
		}
	}
}
