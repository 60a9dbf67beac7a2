package join

import (
	"errors"
	"fmt"
)

// An object is a Deployment or a policy of Envoy Gateway's, as far as its readiness shows.
type object struct {
	Kind     string
	Metadata struct{ Generation int64 }
	Status   struct {
		AvailableReplicas int
		Ancestors         []struct{ Conditions []condition }
	}
}

type condition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

// checkReady returns why the object is not ready, or nil.
func (o *object) checkReady() error {
	if o.Kind == "Deployment" {
		if o.Status.AvailableReplicas == 0 {
			return errors.New("no pod is available yet")
		}
		return nil
	}
	// A patch is accepted before it has been tried, and programmed once it has been applied.
	verdict, inForce := "Accepted", false
	if o.Kind == "EnvoyPatchPolicy" {
		verdict = "Programmed"
	}
	for _, ancestor := range o.Status.Ancestors {
		for _, c := range ancestor.Conditions {
			switch {
			case c.ObservedGeneration != o.Metadata.Generation, c.Type != "Accepted" && c.Type != verdict:
			case c.Status != "True":
				return fmt.Errorf("the gateway refuses it (%s): %s", c.Reason, c.Message)
			case c.Type == verdict:
				inForce = true
			}
		}
	}
	if !inForce {
		return errors.New("no gateway has taken it: see that the Gateway exists, and that its listeners admit the routes of this namespace")
	}
	return nil
}
