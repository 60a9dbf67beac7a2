// Package work is the proof of work that a room can ask for before it gives a place.
//
// A puzzle hides a few numbers, and the solver finds each by trying one after another. That bounds the
// work, unlike a search for a hash with leading zeros, and checking a proof takes no hashing at all.
// Each try is a short run of PBKDF2. A browser does that in native code, which narrows the lead of a script.
package work

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	// pieces is how many numbers a puzzle hides. More of them even out the luck, and cost more to hide.
	pieces     = 4
	iterations = 64
	// triesPerSecond is the speed that is assumed of an ordinary phone. It is a quarter of a desktop browser's, as BenchmarkWork in bench measures that.
	triesPerSecond = 8000
)

// A Secret decides a puzzle. Whoever knows it can skip the work.
type Secret [sha256.Size]byte

// A Puzzle is what a solver is given. docs/fair.md describes it for native apps.
type Puzzle struct {
	Password   string   `json:"password"`
	Iterations int      `json:"iterations"`
	Range      uint32   `json:"range"`
	Targets    []string `json:"targets"`
}

// rangeFor returns the range in which a phone finds all the numbers in about this time.
func rangeFor(d time.Duration) uint32 { return max(uint32(d.Seconds()*triesPerSecond*2/pieces), 1) }

func (s Secret) number(piece int, d time.Duration) uint32 {
	return binary.BigEndian.Uint32(s[4*piece:]) % rangeFor(d)
}

// Puzzle returns the puzzle that takes a phone about this long.
func (s Secret) Puzzle(d time.Duration) *Puzzle {
	p := &Puzzle{Password: hex.EncodeToString(s[4*pieces:]), Iterations: iterations, Range: rangeFor(d)}
	for piece := range pieces {
		p.Targets = append(p.Targets, p.try(piece, s.number(piece, d)))
	}
	return p
}

// Check reports whether a proof solves the Puzzle of this duration.
func (s Secret) Check(d time.Duration, proof string) bool {
	var numbers []uint32
	for piece := range pieces {
		numbers = append(numbers, s.number(piece, d))
	}
	return subtle.ConstantTimeCompare([]byte(proof), []byte(proofOf(numbers))) == 1
}

func (p *Puzzle) try(piece int, n uint32) string {
	salt := strconv.AppendUint([]byte(strconv.Itoa(piece)+"."), uint64(n), 10)
	key, _ := pbkdf2.Key(sha256.New, p.Password, salt, p.Iterations, 16) // it fails only for a length that is out of range
	return hex.EncodeToString(key)
}

func proofOf(numbers []uint32) string {
	var parts []string
	for _, n := range numbers {
		parts = append(parts, strconv.FormatUint(uint64(n), 10))
	}
	return strings.Join(parts, ".")
}

// Solve does the work, and returns the proof.
func (p *Puzzle) Solve(ctx context.Context) (string, error) {
	numbers := make([]uint32, len(p.Targets))
	for piece, target := range p.Targets {
		for p.try(piece, numbers[piece]) != target {
			if numbers[piece]++; numbers[piece] >= p.Range {
				return "", errors.New("the puzzle has no solution")
			}
			if err := ctx.Err(); err != nil {
				return "", err
			}
		}
	}
	return proofOf(numbers), nil
}
