package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// A redisServer is a real Redis, without persistence.
type redisServer struct {
	*proc.Process
	address config.Address
}

func (l *lab) startRedis(ctx context.Context) (*redisServer, error) {
	address, err := l.Ports.Next()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(l.redis, "--bind", "127.0.0.1", "--port", port(address), "--save", "", "--slowlog-log-slower-than", "2000", "--slowlog-max-len", "10000", "--dir", l.Dir)
	p, err := l.Keep(proc.Start(ctx, cmd, address))
	return &redisServer{p, address}, err
}

// config is the section of a Seawall file that names the store.
func (s *redisServer) config() string { return fmt.Sprintf("redis: {url: 'redis://%s'}\n", s.address) }

func (s *redisServer) client() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: s.address.Address, DisableIdentity: true})
}

// info returns a number from INFO.
func (s *redisServer) info(ctx context.Context, section, name string) (float64, error) {
	client := s.client()
	defer client.Close()
	info := client.InfoMap(ctx)
	if err := info.Err(); err != nil {
		return 0, err
	}
	return strconv.ParseFloat(info.Item(section, name), 64)
}

// commands returns how many Redis has run, those inside scripts included.
func (s *redisServer) commands(ctx context.Context) (float64, error) {
	return s.info(ctx, "Stats", "total_commands_processed")
}

// meter returns a function that says what the store has done since this call. A
// nil store does nothing.
func (s *redisServer) meter(ctx context.Context) func() (cpu time.Duration, commands float64, err error) {
	if s == nil {
		return func() (time.Duration, float64, error) { return 0, 0, nil }
	}
	before, beforeErr := s.commands(ctx)
	stop := meter(s.Process)
	return func() (time.Duration, float64, error) {
		cpu, cpuErr := stop()
		after, err := s.commands(ctx)
		return cpu, after - before, errors.Join(beforeErr, cpuErr, err)
	}
}

// patientConfig is config with a long timeout. That keeps a stall of the machine from opening the
// breaker, after which Seawall would be measured without Redis.
func (s *redisServer) patientConfig() string {
	return strings.Replace(s.config(), "{", "{timeout: 1s, ", 1)
}
