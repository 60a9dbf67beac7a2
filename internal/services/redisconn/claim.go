package redisconn

import (
	"context"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/loop"
)

const (
	// claimLife is how long a prefix stays with an installation that has stopped.
	claimLife = 24 * time.Hour
	// renewEvery bounds how long a claim is missing after Redis has lost it.
	renewEvery = 5 * time.Second
	// retryEvery is how often a replica that started without Redis tries to claim.
	retryEvery = 200 * time.Millisecond
)

//go:embed claim.lua
var claimSource string

// A Claim keeps two installations, such as staging and production, from using one
// prefix of one Redis. They are told apart by their signing keys.
//
// The clients that it makes fail every command until Redis has confirmed the claim, and
// while the prefix is another's. Their users take that for an outage.
type Claim struct {
	server   atomic.Pointer[config.Redis]
	client   redis.UniversalClient
	script   *redis.Script
	log      *slog.Logger
	errTaken error // the error in refusal while the prefix belongs to another installation

	keys    atomic.Pointer[keyring.Set]
	changed chan struct{}
	refusal atomic.Pointer[error] // nil while commands may be sent
	since   int64                 // as claim.lua last returned it
}

// NewClaim asks Redis once. It fails only if the prefix belongs to another installation.
// One without keys has no rooms to lose, and claims nothing. The caller runs Keep.
func NewClaim(ctx context.Context, server *config.Redis, keys keyring.Set, log *slog.Logger) (*Claim, error) {
	c := &Claim{script: redis.NewScript(claimSource), log: log, changed: make(chan struct{}, 1)}
	c.server.Store(server)
	c.client = dial(&c.server, c.log)
	c.errTaken = fmt.Errorf("an installation with other keys uses the prefix %q of the Redis at %s; give this one its own redis.prefix, "+
		"or, if you have replaced the keys of a stopped installation, delete %s in Redis", server.Prefix, server.URL.Address, c.key())
	c.keys.Store(&keys)
	c.renew(ctx)
	if c.Conflict() != nil {
		return nil, errors.Join(c.errTaken, c.client.Close())
	}
	return c, nil
}

func (c *Claim) key() string { return c.server.Load().Prefix + ":v1:owner" }

// Dial returns a client that obeys the claim.
func (c *Claim) Dial() redis.UniversalClient {
	client := dial(&c.server, c.log)
	client.AddHook(claimHook{c})
	return client
}

// Reload tells the claim of rotated keys. server must have the fingerprint that it had.
func (c *Claim) Reload(server *config.Redis, keys keyring.Set) {
	c.server.Store(server)
	c.keys.Store(&keys)
	loop.Wake(c.changed)
}

// Conflict returns an error while the prefix belongs to another installation.
func (c *Claim) Conflict() error {
	if c.refusal.Load() == &c.errTaken {
		return c.errTaken
	}
	return nil
}

// Keep renews the claim until ctx ends.
func (c *Claim) Keep(ctx context.Context) {
	defer c.client.Close()
	loop.Run(ctx, c.log, c.keep)
}

func (c *Claim) keep(ctx context.Context) {
	for ctx.Err() == nil {
		wait := renewEvery
		if c.refusal.Load() != nil && c.Conflict() == nil {
			wait = retryEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		case <-time.After(wait):
		}
		had := c.Conflict()
		c.renew(ctx)
		if had == nil && c.Conflict() != nil {
			c.log.Error("this process has stopped using Redis", "error", c.errTaken)
		}
	}
}

func (c *Claim) renew(ctx context.Context) {
	args := []any{claimLife.Milliseconds(), c.since}
	for _, key := range *c.keys.Load() {
		if secret := key.Derive("seawall installation"); secret != nil {
			args = append(args, hex.EncodeToString(secret[:16]))
		}
	}
	if len(args) == 2 {
		c.refusal.Store(nil)
		return
	}
	switch since, err := c.script.Run(ctx, c.client, []string{c.key()}, args...).Int64(); {
	case err != nil && c.since == 0 && c.Conflict() == nil:
		c.refusal.Store(&err) // the clients' users report it
	case err != nil:
	case since == 0:
		c.refusal.Store(&c.errTaken)
	default:
		c.since = since
		c.refusal.Store(nil)
	}
}

type claimHook struct{ claim *Claim }

func (claimHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h claimHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if refusal := h.claim.refusal.Load(); refusal != nil {
			return *refusal
		}
		return next(ctx, cmd)
	}
}

func (h claimHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		refusal := h.claim.refusal.Load()
		if refusal == nil {
			return next(ctx, cmds)
		}
		for _, cmd := range cmds {
			cmd.SetErr(*refusal)
		}
		return *refusal
	}
}
