package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room/work"
)

// BenchmarkWork solves the same proofs of work of one second in each browser and in Go. It needs
// the tests' browsers, and so is not a suite: go test -run '^$' -bench Work -benchtime 20x ./bench
func BenchmarkWork(b *testing.B) {
	var secret work.Secret
	b.Run("set", func(b *testing.B) {
		for b.Loop() {
			secret.Puzzle(time.Second)
		}
	})
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			secret.Check(time.Second, "1.2.3.4")
		}
	})
	for _, engine := range []browser.Engine{browser.Chromium, browser.Firefox} {
		b.Run(string(engine), func(b *testing.B) {
			tab := engine.Open(b, browser.Options{}).Visit(rig.Start(b, rig.Options{HTTPS: true}).URL("shop.example"))
			var inBrowser, inGo time.Duration
			for b.Loop() {
				rand.Read(secret[:])
				puzzle := secret.Puzzle(time.Second)
				text, _ := json.Marshal(puzzle)
				began := time.Now()
				proof := tab.Eval(fmt.Sprintf(`import("/.seawall/challenge.js").then((m) => m.solve({work: %s}, {}))`, text))
				solved := time.Now()
				if native, err := puzzle.Solve(b.Context()); err != nil || native != proof {
					b.Fatalf("the browser found %s, and Go %s (%v)", proof, native, err)
				}
				inBrowser, inGo = inBrowser+solved.Sub(began), inGo+time.Since(solved)
			}
			b.ReportMetric(float64(inBrowser.Milliseconds())/float64(b.N), "browser-ms")
			b.ReportMetric(float64(inGo.Milliseconds())/float64(b.N), "go-ms")
		})
	}
}
