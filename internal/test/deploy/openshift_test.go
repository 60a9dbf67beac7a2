package deploy

import (
	"regexp"
	"strings"
	"testing"
)

func TestOpenShiftChoosesEveryPodsUser(t *testing.T) {
	t.Parallel()
	fixed := regexp.MustCompile(`runAsUser|runAsGroup|fsGroup|supplementalGroups`)
	for _, name := range examples(t) {
		elsewhere := split(t, template(t, example(name)))
		for i, o := range strictly(t, template(t, example(name), "--api-versions=security.openshift.io/v1")) {
			pod := o.child("spec", "template", "spec")
			if pod == nil {
				continue
			}
			if text := pod.String(); fixed.MatchString(text) || !strings.Contains(text, "runAsNonRoot: true") {
				t.Errorf("%s: on OpenShift, %s has the pod %s", name, o.text("metadata", "name"), text)
			}
			// The mounted Secrets can be read only by this group.
			if elsewhere[i].at("spec", "template", "spec", "securityContext", "fsGroup") == nil {
				t.Errorf("%s: elsewhere, %s has no fsGroup", name, o.text("metadata", "name"))
			}
		}
	}
}
