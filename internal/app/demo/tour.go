package demo

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"seawall/internal/config"
	"seawall/room"
)

// A tour sends real requests through Envoy, and prints what came back.
type tour struct {
	out     io.Writer
	url     string
	shop    *shop
	file    *config.File
	path    string // of the configuration file
	program string // the sidecar
}

func (t *tour) run(ctx context.Context) error {
	token, err := room.Pass(t.file.Keys, "sale", "guest", 24*time.Hour)
	if err != nil {
		return err
	}
	fmt.Fprintf(t.out, "Envoy is at %s, in front of a shop that takes %s over its catalog.\n\n", t.url, catalogDelay)
	for _, stop := range []struct {
		job, what, path, token string
		requests               int
	}{
		{"Coalescing", "200 readers of a cold /catalog", "/catalog", "", 200},
		{"Cache", "200 more", "/catalog", "", 200},
		{"Limits", "20 searches from one address", "/search", "", 20},
		{"Tokens", "/checkout without a token", "/checkout", "", 1},
		{"", "/checkout with one", "/checkout", token, 1},
	} {
		began, before := time.Now(), t.shop.catalogs.Load()
		statuses, err := t.send(ctx, stop.requests, stop.path, stop.token)
		if err != nil {
			return err
		}
		fmt.Fprintf(t.out, "  %-11s %-31s %s, in %d ms", stop.job, stop.what, statuses, time.Since(began).Milliseconds())
		if stop.path == "/catalog" {
			fmt.Fprintf(t.out, "; the shop saw %d", t.shop.catalogs.Load()-before)
		}
		fmt.Fprintln(t.out)
	}
	if err := t.flood(ctx); err != nil {
		return err
	}
	_, err = strings.NewReplacer("$URL", t.url, "$ADMIN", "http://"+t.file.Listen.Admin.Address,
		"$FILE", t.path, "$EXTPROC", t.program).WriteString(t.out, thingsToTry)
	return err
}

const thingsToTry = `
Things to try:

  # The line: open this in a browser, and again in a private window. The second
  # waits, and goes in by itself when the first has paid.
  $URL/checkout

  # Watch it in the console, and steer it.
  $ADMIN/
  $EXTPROC room pause sale -c $FILE --message "Back in a moment"
  $EXTPROC room resume sale -c $FILE

  # The cache: watch Cache-Status and Age, before and after a purge.
  curl -i $URL/catalog
  $EXTPROC cache purge -c $FILE --prefix /catalog

  # Coalescing: fifty readers of a new URL add one to the shop's count.
  for i in $(seq 50); do curl -s "$URL/catalog?page=2" & done | sort | uniq -c
  curl $URL/stats

  # Limits: watch RateLimit and Retry-After.
  for i in $(seq 8); do curl -si $URL/search | grep -iE '^(HTTP|ratelimit:|retry)'; done

  # Tokens: no spelling gets past the guard, and a pass does.
  curl --path-as-is $URL/catalog/../CHECKOUT
  curl -H "Seawall-Token: $($EXTPROC token -c $FILE --room sale --visitor me)" $URL/checkout

  # What happens to a request, and what has happened so far.
  $EXTPROC explain -c $FILE GET $URL/catalog
  curl -s $ADMIN/metrics | grep ^seawall_

Edit $FILE, and the sidecar reloads it.
Ctrl-C stops everything.
`

// send makes n requests at once, and counts their statuses.
func (t *tour) send(ctx context.Context, n int, path, token string) (string, error) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	var mu sync.Mutex // guards counts
	counts := map[int]int{}
	group, ctx := errgroup.WithContext(ctx)
	for range n {
		group.Go(func() error {
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, t.url+path, nil)
			if err != nil {
				return err
			}
			if token != "" {
				req.Header.Set("Seawall-Token", token)
			}
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			counts[resp.StatusCode]++
			return resp.Body.Close()
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d got %d", counts[status], status))
	}
	return strings.Join(parts, ", "), nil
}
