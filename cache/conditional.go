package cache

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"seawall/internal/web"
)

func isConditional(name string) bool {
	switch name {
	case "range", "if-range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since":
		return true
	}
	return false
}

// narrow cuts a whole response down to what the request's conditions and Range
// ask for (RFC 9111, section 4.3.2).
func (q *query) narrow(resp *web.Response) {
	if !q.conditional || resp.Status != http.StatusOK {
		return
	}
	asked := q.req.Header
	switch {
	case notModified(asked, resp.Header):
		resp.Status, resp.Body = http.StatusNotModified, nil
		resp.Header = slices.DeleteFunc(resp.Header, func(f web.Field) bool {
			return f.Name == "content-type" || f.Name == "content-encoding" || f.Name == "content-language"
		})
	case !q.head && rangeApplies(asked, resp.Header):
		cutRange(resp, asked.Get("range"))
	}
}

func notModified(asked, stored web.Header) bool {
	if asked.Has("if-none-match") {
		for tag := range asked.Members("if-none-match") {
			if tag == "*" || weaklyEqual(tag, stored.Get("etag")) {
				return true
			}
		}
		return false
	}
	since, ok := parseDate(asked, "if-modified-since")
	field := "last-modified"
	if !stored.Has(field) {
		field = "date"
	}
	modified, known := parseDate(stored, field)
	return ok && known && !modified.After(since)
}

func weaklyEqual(a, b string) bool {
	return strings.TrimPrefix(a, "W/") == strings.TrimPrefix(b, "W/")
}

// rangeApplies follows RFC 9110, section 13.1.5. If-Match and its like are for
// the origin to judge, so a client that sends one gets the whole, and cannot
// join parts of two versions.
func rangeApplies(asked, stored web.Header) bool {
	if _, lines := asked.Lookup("range"); lines != 1 || asked.Has("if-match") || asked.Has("if-unmodified-since") {
		return false
	}
	validator, lines := asked.Lookup("if-range")
	if lines == 0 || strings.HasPrefix(validator, `"`) {
		return lines == 0 || validator == stored.Get("etag")
	}
	modified, known := parseDate(stored, "last-modified")
	date, _ := parseDate(stored, "date")
	return known && validator == stored.Get("last-modified") && date.After(modified)
}

// cutRange applies a single range of bytes, and ignores any other kind (RFC
// 9110, section 14).
func cutRange(resp *web.Response, field string) {
	size := int64(len(resp.Body))
	first, last, ok := parseRange(field, size)
	switch {
	case !ok || size == 0:
	case first >= size:
		resp.Status, resp.Body = http.StatusRequestedRangeNotSatisfiable, nil
		resp.Header = slices.DeleteFunc(resp.Header, func(f web.Field) bool {
			return f.Name != "cache-status" && f.Name != "set-cookie" && !strings.HasPrefix(f.Name, "access-control-")
		})
		resp.Header.Add("content-range", fmt.Sprintf("bytes */%d", size))
	default:
		resp.Status, resp.Body = http.StatusPartialContent, resp.Body[first:last+1]
		resp.Header.Add("content-range", fmt.Sprintf("bytes %d-%d/%d", first, last, size))
	}
}

func parseRange(field string, size int64) (first, last int64, ok bool) {
	spec, isBytes := strings.CutPrefix(strings.ToLower(field), "bytes=")
	from, to, isRange := strings.Cut(web.TrimSpace(spec), "-")
	first, hasFirst := parsePosition(from)
	last, hasLast := parsePosition(to)
	switch {
	case !isBytes || !isRange:
		return 0, 0, false
	case from == "":
		return max(size-last, 0), size - 1, hasLast
	case to == "":
		return first, size - 1, hasFirst
	}
	return first, min(last, size-1), hasFirst && hasLast && first <= last
}

// parsePosition reads digits, and saturates.
func parsePosition(text string) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return int64(n), err == nil || errors.Is(err, strconv.ErrRange) && strings.Trim(text, "0123456789") == ""
}
