package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	roomsToken  = "a token for the benchmark"
	roomsConfig = `
admin_token_file: rooms.token
room_templates: {event: {capacity: 1, session: 1h}}
routes:
  - {match: {path: "/events/{event}/buy/**"}, room: {name: "e-{event}", otherwise: false}}
`
)

// roomsSuite compares the cost of a request among 1,000 rooms, of which ten are busy, with its cost in the only room.
func roomsSuite(ctx context.Context, l *lab) error {
	if err := os.WriteFile(filepath.Join(l.Dir, "rooms.token"), []byte(roomsToken), 0o600); err != nil {
		return err
	}
	var contenders, peers []*contender
	for _, size := range []struct{ rooms, busy int64 }{{1, 1}, {1000, 10}} {
		e, err := l.edgeWithRooms(ctx, size.rooms)
		if err != nil {
			return err
		}
		forwards, polls, err := fillRooms(ctx, e, size.busy)
		if err != nil {
			return err
		}
		pair := []*contender{
			{name: fmt.Sprint("token, rooms: ", size.rooms), edge: e, request: inTurn(forwards), status: http.StatusOK, forwards: true},
			{name: fmt.Sprint("poll, rooms: ", size.rooms), edge: e, request: inTurn(polls), status: http.StatusOK},
		}
		for i, peer := range peers {
			pair[i].peers = []*contender{peer}
		}
		contenders, peers = append(contenders, pair...), pair
	}
	return l.race(ctx, contenders)
}

func inTurn(requests []string) func(int64) string {
	return func(n int64) string { return requests[n%int64(len(requests))] }
}

// edgeWithRooms starts an edge with its own Redis, makes rooms, and prints what they cost while they are idle.
func (l *lab) edgeWithRooms(ctx context.Context, rooms int64) (*edge, error) {
	redis, err := l.startRedis(ctx)
	if err != nil {
		return nil, err
	}
	e, err := l.seawall(ctx, redis.patientConfig()+roomsConfig)
	if err != nil {
		return nil, err
	}
	e.redis = redis
	began := time.Now()
	for n := range rooms {
		if err := callAdmin(ctx, e, http.MethodPut, fmt.Sprint("/rooms/e-", n), `{"template": "event"}`); err != nil {
			return nil, err
		}
	}
	made := time.Since(began)

	const settling, idle = 5 * time.Second, 10 * time.Second
	time.Sleep(settling)
	stopRedis, stopSidecar := redis.meter(ctx), meter(e.service)
	time.Sleep(idle)
	_, commands, err := stopRedis()
	if err != nil {
		return nil, err
	}
	cpu, err := stopSidecar()
	if err != nil {
		return nil, err
	}
	began = time.Now()
	err = callAdmin(ctx, e, http.MethodGet, "/rooms", "")
	fmt.Printf("Rooms: %d. Made in %.2f s, and listed in %.0f ms. Idle, they cost Redis %.0f commands a second, and the sidecar %.1f%% of a core.\n",
		rooms, made.Seconds(), 1000*time.Since(began).Seconds(), commands/idle.Seconds(), 100*cpu.Seconds()/idle.Seconds())
	return e, err
}

func callAdmin(ctx context.Context, e *edge, method, path, body string) error {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+e.file.Listen.Admin.Address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+roomsToken)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s %s", method, path, resp.Status, answer)
	}
	return err
}

// fillRooms has one visitor enter each of the first rooms, and two wait. It returns a request of each who
// has entered, and a poll of each who waits last.
func fillRooms(ctx context.Context, e *edge, rooms int64) (forwards, polls []string, _ error) {
	call, err := throughEnvoy(ctx, e)
	if err != nil {
		return nil, nil, err
	}
	for n := range rooms {
		path := numbered("/.seawall/rooms/e-#/poll", n)
		var inside, next, waiter visitor
		for _, v := range []*visitor{&inside, &inside, &next, &next, &waiter, &waiter} {
			if _, err := v.send(call, "POST", path, v.ticket, http.StatusOK); err != nil {
				return nil, nil, err
			}
		}
		forwards = append(forwards, get(numbered("/events/#/buy", n), "Cookie: "+inside.token))
		polls = append(polls, request("POST", path, "Content-Length: 0", "Cookie: "+waiter.ticket))
	}
	return forwards, polls, nil
}
