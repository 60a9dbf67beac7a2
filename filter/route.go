package filter

import (
	"errors"
	"slices"

	"seawall/internal/route"
	"seawall/internal/services"
	"seawall/internal/web"
)

// matchRoute finds the request's route, or refuses a request that can have none.
func (c *call) matchRoute() step {
	matched, found, err := c.policy.Match(c.req)
	c.route, c.ambiguous = matched, found.Ambiguous
	if err != nil {
		return decide(c.refuse(routeRefusal(err), problem{}))
	}
	if c.isUntypedForm(found) {
		// Say what a missing type means (RFC 9110, section 8.3), so that no origin reads a
		// form.
		c.edits.Set.Add("content-type", "application/octet-stream")
	}
	return step{}
}

func routeRefusal(err error) *refusal {
	switch {
	case errors.Is(err, route.ErrUnknownHost):
		return &unknownHost
	case errors.Is(err, route.ErrTooLong):
		return &pathTooLong
	case errors.Is(err, services.ErrRoomsUnknown):
		return &roomUnavailable
	}
	return &ambiguousPath
}

// isUntypedForm reports whether the request is a POST without a Content-Type that would have
// more guards if it were a form. Rack reads such a POST as a form.
func (c *call) isUntypedForm(found route.Result) bool {
	if c.req.Method != "POST" || !c.req.HasBody || c.req.Header.Get("content-type") != "" {
		return false
	}
	form := *c.req
	form.Header = append(slices.Clip(form.Header), web.Field{Name: "content-type", Value: web.FormType})
	_, asForm, err := c.policy.Match(&form)
	return err != nil || asForm.Override != found.Override
}
