package room

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"sync/atomic"
	"time"

	"seawall/room/turnstile"
	"seawall/room/work"
)

// ErrChallengeUnavailable says that a visitor's proof cannot be checked just now.
var ErrChallengeUnavailable = errors.New("the challenge cannot be checked")

// ChallengeRules say what a visitor must do before it gets a place. The zero value asks nothing.
type ChallengeRules struct {
	Work      time.Duration
	Turnstile *turnstile.Widget
}

func (c ChallengeRules) isSet() bool { return c != ChallengeRules{} }

// A Challenge is what one visitor is asked to do. It has one of its fields, and is sent as it is.
type Challenge struct {
	Work      *work.Puzzle        `json:"work,omitzero"`
	Turnstile *TurnstileChallenge `json:"turnstile,omitzero"`
}

// A TurnstileChallenge says how to show the widget.
type TurnstileChallenge struct {
	SiteKey string `json:"site_key"`
	Data    string `json:"cdata"`
	Script  string `json:"script"`
}

// challengeSecret binds a challenge to one ticket of one room, so that nothing has to be stored.
// A proof is good once because its ticket joins once.
func (p *poll) challengeSecret() work.Secret {
	h := hmac.New(sha256.New, p.setup.ticketSigner[0].secret)
	h.Write(binary.BigEndian.AppendUint64(append([]byte("challenge"), p.ticket.id[:]...), uint64(p.ticket.issued)))
	return work.Secret(h.Sum(nil))
}

// challenge returns what the visitor has yet to do, or nil. It marks the ticket of a visitor whose
// proof is good, so that one who cannot join at once is not asked again.
func (p *poll) challenge() (*Challenge, error) {
	rules := p.setup.Challenge
	if !rules.isSet() || p.ticket.proven || p.ticket.position != 0 || p.mode == Observing {
		return nil, nil
	}
	secret := p.challengeSecret()
	data := hex.EncodeToString(secret[:16])
	var good bool
	var err error
	switch {
	case p.visit.Proof == "":
	case rules.Turnstile != nil:
		good, err = p.askTurnstile(rules.Turnstile, data)
	default:
		good = secret.Check(rules.Work, p.visit.Proof)
	}
	switch {
	case err != nil:
		return nil, err
	case good:
		p.ticket.proven, p.sealed = true, ""
		return nil, nil
	case rules.Turnstile != nil:
		return &Challenge{Turnstile: &TurnstileChallenge{rules.Turnstile.SiteKey, data, rules.Turnstile.ScriptURL()}}, nil
	}
	return &Challenge{Work: secret.Puzzle(rules.Work)}, nil
}

func (p *poll) askTurnstile(w *turnstile.Widget, data string) (good bool, err error) {
	if err := p.mayAskToJoin(); err != nil {
		return false, err
	}
	good, err = p.line.turnstile.Check(p.ctx, w, turnstile.Response{Token: p.visit.Proof, Client: p.visit.Client, Data: data, IsOwnHost: p.visit.IsOwnHost})
	if p.ctx.Err() != nil {
		return false, p.ctx.Err()
	}
	if wasFailing := p.line.turnstile.failing.Swap(err != nil); err != nil && !wasFailing {
		p.line.log.Error("cannot check Turnstile's tokens, so nobody joins; those who have a place or a seat go on", "error", err)
	} else if err == nil && wasFailing {
		p.line.log.Info("Turnstile's tokens can be checked again")
	}
	if err != nil {
		return false, ErrChallengeUnavailable
	}
	p.snapshot = p.line.snapshot() // the check may have taken seconds
	return good, nil
}

// A turnstileChecker remembers whether its last check failed.
type turnstileChecker struct {
	*turnstile.Checker
	failing atomic.Bool
}
