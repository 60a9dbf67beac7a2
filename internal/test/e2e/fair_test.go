package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/room"
	"seawall/room/work"
)

const fansLane = "lanes: {fans: {codes_file: fans.csv, share: 90%}}"

// presale is sale with a file of the codes FAN-0 to FAN-19, as a spreadsheet exports it.
func presale(settings string, more ...string) rig.Options {
	opts := sale(settings, more...)
	opts.Files["fans.csv"] = "\ufeffName;Code\r\n"
	for n := range 20 {
		opts.Files["fans.csv"] += fmt.Sprintf("Someone; fan-%d\r\n", n)
	}
	return opts
}

// startPair runs two replicas on one Redis.
func startPair(t *testing.T, settings string) (a, b *rig.Stack, redis *rig.Redis) {
	t.Parallel()
	d := rig.StartRedis(t)
	opts := presale(settings, d.Config)
	opts.Files["keys.json"], opts.ServeFlags = rig.Extproc(t, "keygen"), []string{"--log-level", "debug"}
	return rig.Start(t, opts), rig.Start(t, opts), d.Servers[0]
}

func TestTwentyClientsRaceForOneCode(t *testing.T) {
	a, b, redis := startPair(t, "capacity: 1, "+fansLane)
	inside := arrive(t, a.Client).becomes("admitted")
	arrive(t, a.Client).waitsBehind(0)
	var racers []*app
	for i := range 20 {
		racers = append(racers, arrive(t, []*rig.Stack{a, b}[i%2].Client, "Seawall-Code: Fan 7"))
	}
	var winners []*app
	for i, answer := range rig.Crowd(20, func(i int) *rig.Response { return racers[i].send() })() {
		if answer.Status == 200 {
			winners = append(winners, racers[i])
		} else {
			answer.Want(403, "Seawall-Reason: code_invalid")
		}
	}
	if len(winners) != 1 || winners[0].at(b).waitsBehind(0).answer["lane"] != "fans" {
		t.Fatalf("%d got a place", len(winners))
	}
	inside.leave()
	winners[0].becomes("admitted")

	// The file grows during the sale.
	a.Do("POST", pollURL, "", "Seawall-Code: FAN-20").Want(403, "Seawall-Reason: code_invalid")
	more := rig.Extproc(t, "codes", "--count", "2")
	a.Reloading("ok", func() { a.Write("fans.csv", more+"\nFAN-20\nFAN-7\n") })
	arrive(t, a.Client, "Seawall-Code: "+strings.Fields(more)[2]).waitsBehind(0)
	a.AwaitMetric(`seawall_lane_waiting{lane="fans",room="sale"}`, 1)
	wantText(t, rig.Extproc(t, "room", "status", "sale", "--config", a.File), "90% share, 1 waiting, 1 admitted, 4 codes", "lane general")

	a.Get("/.seawall/rooms/sale/join?next=/buy&code=FAN-20", pageLoad).Want(302, "Location: /.seawall/rooms/sale/join?do=code&next=%2Fbuy")
	rig.Must(t, redis.ConfigSet(t.Context(), "rdbcompression", "no").Err())
	_, metrics := a.AdminGet("/metrics")
	everything := strings.ToUpper(string(redis.Snapshot()) + metrics + a.Sidecar.Output() + b.Sidecar.Output())
	for _, code := range []string{"FAN7", "FAN 7", "FAN-7", "FAN-20", "FAN20"} {
		if strings.Contains(everything, code) {
			t.Errorf("%s is in Redis, a metric or a log", code)
		}
	}

	rig.Must(t, redis.FlushAll(t.Context()).Err())
	rig.Eventually(t, "the log of codes is back", func() bool { return redis.Exists(t.Context(), "seawall:v1:room:{sale}:codes").Val() == 1 })
	restarted := func(s *rig.Stack) *rig.Stack {
		s.Sidecar.Stop()
		restartSidecar(t, s)
		return s
	}
	restarted(b).Do("POST", pollURL, "", "Seawall-Code: FAN-7").Want(403, "Seawall-Reason: code_invalid")
}

func TestGuessingIsLimitedAndMistypingIsNot(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, presale("capacity: 1, codes_only: true, "+fansLane))
	s.Do("POST", pollURL, "").Want(403, "Seawall-Reason: code_required")
	for range 10 {
		s.Do("POST", pollURL, "", "Seawall-Code: FAN-I").Want(403, "Seawall-Reason: code_invalid")
	}
	arrive(t, s.Client, "Seawall-Code: FAN-1").is("admitted")
	waiter := arrive(t, s.Client, "Seawall-Code: FAN-2").waitsBehind(0)
	guesses := 10
	for ; s.Do("POST", pollURL, "", fmt.Sprint("Seawall-Code: X", guesses)).Status == 403; guesses++ {
		if guesses > 50 {
			t.Fatal("guessing is not limited")
		}
	}
	waiter.waitsBehind(0)
	arrive(t, s.From("127.0.0.2"), "Seawall-Code: FAN-3").waitsBehind(1)
	rig.Eventually(t, "the address may try again", func() bool { return s.Do("POST", pollURL, "", "Seawall-Code: FAN-4").Status == 200 })

	// Without Redis, the state file knows which codes are taken.
	s.Sidecar.Stop()
	restartSidecar(t, s)
	s.Do("POST", pollURL, "", "Seawall-Code: FAN-1").Want(403, "Seawall-Reason: code_invalid")
	waiter.becomes("waiting")
}

func TestAnAddressHoldsItsCapAcrossTheFleet(t *testing.T) {
	a, b, _ := startPair(t, "capacity: 1, places_per_ip: 3, "+fansLane)
	arrive(t, a.From("127.0.0.9")).becomes("admitted")
	var all, placed, crowded []*app
	for i := range 20 {
		all = append(all, arrive(t, []*rig.Stack{a, b}[i%2].From("127.0.0.2")))
	}
	for i, answer := range rig.Crowd(20, func(i int) *rig.Response { return all[i].send() })() {
		if body := answer.Want(200).JSON(); body["crowded"] == true {
			crowded = append(crowded, all[i])
		} else {
			all[i].ticket, placed = body["ticket"].(string), append(placed, all[i])
		}
	}
	if len(placed) != 3 {
		t.Fatalf("one address holds %d places", len(placed))
	}
	arrive(t, a.From("127.0.0.2"), "Seawall-Code: FAN-1").waitsBehind(0)
	if placed[0].at(b).is("waiting").answer["ahead"] == nil {
		t.Fatal("a visitor whose address has changed has no place")
	}
	a.Do("POST", leaveURL, "", "Seawall-Ticket: "+placed[0].ticket).Want(204)
	rig.Eventually(t, "the next from that address has a place", func() bool { return crowded[0].is("waiting").answer["ahead"] != nil })
	if crowded[1].is("waiting").answer["crowded"] != true {
		t.Error("the address has got two places for one")
	}
}

func TestASessionEndsAtMaxSession(t *testing.T) {
	a, b, redis := startPair(t, "capacity: 1, max_session: 5s")
	v := arrive(t, a.Client).becomes("admitted")
	a.Get("/buy", "Seawall-Token: "+v.token, "Seawall-Remaining: 99").Want(200)
	left, err := strconv.Atoi(a.Origin.Last().Header.Get("Seawall-Remaining"))
	told := b.Get("/.seawall/rooms/sale/session", "Seawall-Token: "+v.token).Want(200, "Seawall-Token:").JSON()["seconds_left"]
	if err != nil || left > 5 || told.(float64) > 5 {
		t.Errorf("the origin is told of %d seconds (%v), and the app of %v", left, err, told)
	}
	redis.Process.Kill()
	rig.Eventually(t, "the active session has ended", func() bool { return v.at(b).buy().Header.Get("Seawall-Reason") == "token_expired" })
	rig.Eventually(t, "so it has on the other replica", func() bool { return v.at(a).buy().Status == 403 })
}

func TestTheOriginOrTheOperatorEndsTheSale(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", "  - {match: {prefix: /stock}, reports_stock: sale, cache: {ttl: 1m}}")
	opts.Handler = func(w http.ResponseWriter, r *http.Request) { setHeader(w, "Seawall-Stock: "+r.URL.Query().Get("is")) }
	s := rig.Start(t, opts)
	inside := arrive(t, s.Client).is("admitted")
	first, second := arrive(t, s.Client).waitsBehind(0), arrive(t, s.Client).waitsBehind(1)
	s.Get("/buy?is=none", "Seawall-Token: "+inside.token).Want(200)
	s.Get("/stock?is=none").Want(200, "Seawall-Stock:")
	if second.becomes("closed").answer["sold_out"] != true {
		t.Errorf("a waiter is told %v", second.answer)
	}
	wantText(t, s.Get("/buy", pageLoad).Want(403).Body, "<h1 data-seawall=\"title\">Sold out")
	inside.leave()
	s.Get("/stock?is=some").Want(200)
	first.becomes("admitted")
	s.Get("/stock?is=none").Want(200, "Seawall-Stock:") // a copy in the cache says nothing of the stock now
	second.waitsBehind(0)

	if steer(t, s, "sold-out").Mode != room.SoldOut || second.is("closed").answer["sold_out"] != true {
		t.Errorf("a waiter is told %v", second.answer)
	}
	steer(t, s, "resume")
	second.waitsBehind(0)
	steer(t, s, "set", "--closes-at", "now")
	second.becomes("closed")
	steer(t, s, "clear", "closes_at")
	second.waitsBehind(0)
}

// solve answers the proof of work in the app's last answer.
func (a *app) solve() *app {
	a.t.Helper()
	var challenge struct{ Work *work.Puzzle }
	text, _ := json.Marshal(a.answer["challenge"])
	rig.Must(a.t, json.Unmarshal(text, &challenge))
	proof, err := challenge.Work.Solve(context.Background())
	rig.Must(a.t, err)
	a.header = append(slices.Clone(a.header), "Seawall-Proof: "+proof)
	return a
}

func TestAProofIsGoodForOneTicketOfOneRoom(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, sale("capacity: 5, challenge: {work: 100ms}}, other: {capacity: 5, challenge: {work: 100ms}"))
	s.Do("POST", "/buy", "a=b", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Site: same-origin", pageLoad).Want(303)
	v := arrive(t, s.Client).is("challenge").solve()
	arrive(t, s.Client, v.header...).is("challenge")
	(&app{t: t, via: s.Client, room: "other", header: v.header, ticket: v.ticket}).is("new").is("challenge")
	if status := steer(t, s, "status"); status.Joined != 0 {
		t.Errorf("%d have joined without a proof", status.Joined)
	}
	again := *v
	v.is("admitted").leave()
	again.becomes("lapsed")
}

func TestTheManualsCodesFile(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/fair.md")
	rig.Must(t, err)
	opts := sale("capacity: 1, codes_only: true, " + fansLane)
	_, rest, _ := strings.Cut(string(manual), "```csv\n")
	opts.Files["fans.csv"], _, _ = strings.Cut(rest, "```")
	arrive(t, rig.Start(t, opts).Client, "Seawall-Code: 7g2k bqxm 94zd").is("admitted")
}

func TestACodeInALinkOutlastsAClosedRoom(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, presale("capacity: 1, "+fansLane))
	const join = "/.seawall/rooms/sale/join?"
	steer(t, s, "close")
	redirect := s.Get(join+"next=//evil.example&code=FAN-1", pageLoad).Want(302, "Location: "+join+"do=code&next=%2F")
	voucher, _, _ := strings.Cut(redirect.Header.Get("Set-Cookie"), ";")
	s.Get(join+"do=code", pageLoad).Want(403, "Seawall-Reason: cookies_required")
	s.Get(join, pageLoad, "Cookie: "+voucher).Want(403, "Seawall-Reason: closed")
	steer(t, s, "pause")
	if v := arrive(t, s.Client, "Cookie: "+voucher, "Sec-Fetch-Site: same-origin").is("waiting"); v.answer["lane"] != "fans" {
		t.Errorf("the fan is told %v", v.answer)
	}
}
