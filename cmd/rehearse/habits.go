package main

import (
	"math/rand/v2"
	"time"
)

// habits say how a sale's crowd behaves.
type habits struct {
	stay            time.Duration // the mean time from admission to the purchase
	noShows, idlers percent
}

// A habit is how one visitor behaves.
type habit struct {
	stay   time.Duration
	noShow bool // it stops polling once it has to wait
	idler  bool // it does not leave, so its session has to expire
}

// of returns the habit of the nth visitor, which is the same in every run.
func (h habits) of(n uint64) habit {
	random := rand.New(rand.NewPCG(n, n))
	return habit{
		stay:   time.Duration(float64(h.stay) * (0.5 + random.Float64())),
		noShow: percent(100*random.Float64()) < h.noShows,
		idler:  percent(100*random.Float64()) < h.idlers,
	}
}
