package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

func TestCopiesInAParentChartKeepApart(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	rig.Must(t, os.CopyFS(filepath.Join(parent, "charts", "seawall"), os.DirFS(chart)))
	manifest, values := "apiVersion: v2\nname: shop\nversion: 1.0.0\ndependencies:\n", object{"global": object{"team": "tickets"}}
	for _, name := range []string{"seawall", "eu", "US_east", "idle"} {
		alias := ""
		if name != "seawall" {
			alias = ", alias: " + name
		}
		manifest += "  - {name: seawall, version: '*', condition: " + name + ".enabled" + alias + "}\n"
		own := parse(t, read(t, filepath.Join(chart, "examples", "edge.yaml")))
		own["enabled"] = name != "idle"
		own.child("scaling", "workloads", "shop")["deployment"] = strings.ToLower(name[:2])
		values[name] = own
	}
	rig.WriteFile(t, filepath.Join(parent, "Chart.yaml"), manifest)
	rig.WriteFile(t, filepath.Join(parent, "values.yaml"), values.String())
	out, err := helm(t, "template", "shop", parent)
	rig.Must(t, err)

	r, jobs := strictly(t, out), map[string]string{}
	r.find(t, "Deployment", "shop-seawall")
	r.find(t, "Deployment", "shop-eu-seawall")
	for _, o := range r {
		own := o.text("metadata", "labels", "app.kubernetes.io/instance")
		for _, selector := range []object{o.child("spec", "selector"), o.child("spec", "selector", "matchLabels"), o.child("spec", "podSelector", "matchLabels")} {
			if selected := selector.text("app.kubernetes.io/instance"); selected != "" && selected != own {
				t.Errorf("the %s of %s selects %s", o["kind"], own, selected)
			}
		}
		if o.text("kind") == "PrometheusRule" {
			jobs[own] = o.text("spec", "groups", 0, "rules", 0, "labels", "job")
		}
	}
	if len(jobs) != 3 {
		t.Errorf("the copies are %v, want three", jobs)
	}
	for instance, job := range jobs {
		if job != instance {
			t.Errorf("the alerts of %s watch %s", instance, job)
		}
	}

	if _, err := helm(t, "template", "seawall", chart, example("minimal"), "--set", "enabled=false"); err == nil || !strings.Contains(err.Error(), "condition") {
		t.Errorf("enabled: false without a condition gives %v", err)
	}
}
