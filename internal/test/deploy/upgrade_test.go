//go:build slow

package deploy

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"seawall/internal/app/proc"
	"seawall/internal/test/rig"
)

// The first release runs a sale. It is then replaced by the changelog's steps, with people in line and writes in Kafka.
func TestSlowUpgrade(t *testing.T) {
	root, err := filepath.Abs("../../..")
	rig.Must(t, err)
	dir, redis, kafka, shop := t.TempDir(), rig.StartRedis(t), rig.StartKafka(t), startShop(t)
	must := func(program string, args ...string) string {
		t.Helper()
		out, err := rig.Output(command(dir, program, args...))
		rig.Must(t, err)
		return out
	}
	must("make", "-C", root, "bin/extproc-first")
	old, current := filepath.Join(root, "bin/extproc-first"), rig.Tool(t, "extproc")
	kafka.Create(t, "upgrade", "upgrade-dead")
	must(old, "keygen", "--output", "keys.json")
	rig.WriteFile(t, filepath.Join(dir, "admin.token"), rand.Text())

	// start runs a replica or a drain, on a file that differs from the others only in its ports.
	start := func(program, job string) (p *proc.Process, file string) {
		grpc, admin, drain := rig.FreeAddress(t), rig.FreeAddress(t), rig.FreeAddress(t)
		file = filepath.Join(dir, portOf(grpc.Address)+".yaml")
		rig.WriteFile(t, file, redis.Config+fmt.Sprintf(`
listen: {grpc: %q, admin: %q, drain: %q}
keys_file: keys.json
admin_token_file: admin.token
kafka: {brokers: [%q]}
rooms: {sale: {capacity: 1}}
routes: [{match: {prefix: /buy}, room: sale}, {match: {prefix: /orders, methods: [POST]}, buffer: {topic: upgrade}}]
drains: {upgrade: {url: "http://%s", rate: 100/s}}
`, grpc.Address, admin.Address, drain.Address, kafka.Address.Address, shop.Address().Address))
		must(program, "check", "--config", file)
		if job == "drain" {
			grpc = drain
		}
		return rig.RunCommand(t, command(dir, program, job, "--config", file), grpc), file
	}
	startEdge := func(program string) (*proc.Process, site) {
		p, file := start(program, "serve")
		listen := rig.FreeAddress(t)
		return p, startEnvoy(t, must(program, "envoy-config", "--config", file, "--listen", listen.Address, "--upstream", shop.Address().Address), listen)
	}
	oldReplica, s := startEdge(old)

	poll := func(v object) object {
		next := parse(t, s.want(200, "POST", "/.seawall/rooms/sale/poll", "Seawall-Ticket: "+v.text("ticket")).body)
		if next["ticket"] == nil {
			next["ticket"] = v["ticket"]
		}
		return next
	}
	await := func(v object, state string) object {
		t.Helper()
		rig.Eventually(t, "a visitor is "+state, func() bool { v = poll(v); return v.text("state") == state })
		return v
	}
	inside := await(object{}, "admitted")
	var line []object
	for range 10 {
		line = append(line, await(object{}, "waiting"))
	}
	var paths, receipts []string
	write := func() {
		for range 10 {
			paths = append(paths, fmt.Sprint("/orders/", len(paths)))
			receipts = append(receipts, s.want(202, "POST", paths[len(paths)-1], "Idempotency-Key: "+paths[len(paths)-1]).header.Get("Location"))
		}
	}
	awaitReceipts := func() {
		for _, receipt := range receipts {
			rig.Eventually(t, "a write is done", func() bool { return parse(t, s.do("GET", receipt).body).text("state") == "done" })
		}
	}
	write()
	oldDrain, _ := start(old, "drain")
	awaitReceipts()
	rig.Must(t, oldDrain.Stop())
	write()

	// The drains go first. Then both releases serve for a while, as in a rollout.
	start(current, "drain")
	write()
	_, upgraded := startEdge(current)
	line = append(line, await(object{}, "waiting"))
	rig.Must(t, oldReplica.Stop())
	s = upgraded
	line = append(line, await(object{}, "waiting"))
	write()

	if again := s.do("POST", paths[0], "Idempotency-Key: "+paths[0]); again.header.Get("Location") != receipts[0] {
		t.Errorf("a repeated write of the first release got %+v", again)
	}
	awaitReceipts()
	var delivered []string
	for _, r := range shop.Requests() {
		delivered = append(delivered, r.URL.Path)
	}
	if slices.Sort(paths); !slices.Equal(slices.Sorted(slices.Values(delivered)), paths) {
		t.Errorf("the shop got %q", delivered)
	}

	// The seat is still taken, and passes down the line in its order.
	for len(line) > 0 {
		token := "Seawall-Token: " + inside.text("token")
		s.want(200, "GET", "/buy", token)
		for i := range line {
			if line[i] = poll(line[i]); line[i].text("state") != "waiting" {
				t.Fatalf("with the seat taken, a visitor is told %v", line[i])
			}
		}
		s.want(http.StatusNoContent, "POST", "/.seawall/rooms/sale/leave", token)
		inside, line = await(line[0], "admitted"), line[1:]
	}
}
