package deploy

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/test/rig"
)

func TestAlerts(t *testing.T) {
	t.Parallel()
	tests := filepath.Join(chart, "tests", "alerts.yaml")
	if out, err := exec.Command(rig.Tool(t, "promtool"), "test", "rules", tests).CombinedOutput(); err != nil {
		t.Errorf("%s", out)
	}
	for _, rule := range parse(t, read(t, filepath.Join(chart, "files", "alerts.yaml"))).children("groups", 0, "rules") {
		name := rule.text("alert")
		if strings.Count(read(t, tests), "alertname: "+name) < 2 || !strings.Contains(read(t, "../../../docs/runbook.md"), "`"+name+"`") {
			t.Errorf("%s lacks a test that fires, one that does not, or an entry in the runbook", name)
		}
	}
}

type prometheus struct{ site }

// startPrometheus scrapes with the labels that the ServiceMonitor would give.
func startPrometheus(t *testing.T, targets ...config.Address) prometheus {
	dir, address := t.TempDir(), rig.FreeAddress(t)
	rig.WriteFile(t, filepath.Join(dir, "p.yaml"), fmt.Sprintf(
		"scrape_configs: [{job_name: seawall, scrape_interval: 1s, static_configs: [{targets: [%q, %q], labels: {namespace: shop}}]}]", targets[0], targets[1]))
	rig.Run(t, "prometheus", address, "--config.file", filepath.Join(dir, "p.yaml"), "--storage.tsdb.path", dir, "--web.listen-address", address.Address)
	return prometheus{newSite(t, "http://"+address.Address, nil)}
}

// wantSeries waits until a query gives a series that has all of these labels.
func (p prometheus) wantSeries(query string, labels ...string) {
	p.t.Helper()
	rig.Eventually(p.t, fmt.Sprintf("%s gives a series with %q", query, labels), func() bool {
		series := parse(p.t, p.do("GET", "/api/v1/query?query="+url.QueryEscape(query)).body).children("data", "result")
		for _, label := range labels {
			if len(series) > 0 && series[0].text("metric", label) == "" {
				return false
			}
		}
		return len(series) > 0
	})
}

func captures(pattern, text string) (all []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, m[1])
	}
	return all
}

// answersEveryQuery holds the dashboard and the alerts to what an edge really exports.
func (p prometheus) answersEveryQuery(r release) {
	t := p.t
	variables := strings.NewReplacer("$namespace", "shop", "$job", "seawall", "$__rate_interval", "1m")
	dashboard := parse(t, r.find(t, "ConfigMap", "seawall-dashboard").text("data", "seawall.json"))
	queries := 0
	for _, panel := range dashboard.children("panels") {
		for _, target := range panel.children("targets") {
			p.wantSeries(variables.Replace(target.text("expr")), captures(`\{\{(\w+)\}\}`, target.text("legendFormat"))...)
			queries++
		}
	}
	for _, variable := range dashboard.children("templating", "list")[1:] {
		p.wantSeries(captures(`\((\w+),`, variable.text("query"))[0], variable.text("name"))
	}
	if queries < 20 {
		t.Errorf("found only %d queries", queries)
	}

	// Nothing is wrong, so of an alert only the metrics, labels and reasons can be sought.
	for _, rule := range r.find(t, "PrometheusRule", "").children("spec", "groups", 0, "rules") {
		for _, m := range regexp.MustCompile(`(seawall_\w+\{job="seawall", namespace="shop")(.*?)\}`).FindAllStringSubmatch(rule.text("expr"), -1) {
			p.wantSeries(m[1]+"}", append(captures(`(\w+)=`, m[2]), captures(`\$labels\.(\w+)`, rule.text("annotations", "summary"))...)...)
			for _, value := range captures(`["|](\w+)`, m[2]) {
				if !strings.Contains(read(t, "../../../docs/operating.md")+read(t, "../../../docs/drains.md"), "`"+value+"`") {
					t.Errorf("%s looks for %s, which the manual does not know", rule.text("alert"), value)
				}
			}
		}
	}
}

func TestAlertsNameTheirRelease(t *testing.T) {
	t.Parallel()
	for _, rule := range render(t, example("edge")).find(t, "PrometheusRule", "").children("spec", "groups", 0, "rules") {
		if labels := rule.child("labels"); labels["job"] != "seawall" || labels["namespace"] != "shop" || labels["severity"] == nil {
			t.Errorf("%s has the labels %v", rule.text("alert"), labels)
		}
	}
}
