package report

import (
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"os"

	"github.com/redis/go-redis/v9"

	"seawall/room/internal/disk"
)

// A Store holds one room's Archive.
type Store interface {
	// read returns nil if there is none.
	read(ctx context.Context) ([]byte, error)
	// swap stores next, unless another replica has replaced old.
	swap(ctx context.Context, old, next []byte) (done bool, err error)
}

// Read returns the stored Archive, which is empty if there is none.
func Read(ctx context.Context, s Store) (Archive, error) {
	data, err := s.read(ctx)
	if err != nil {
		return Archive{}, err
	}
	return Decode(data)
}

// Add merges an Archive into the stored one, and returns the result as it is stored.
func Add(ctx context.Context, s Store, more Archive) ([]byte, error) {
	for {
		old, err := s.read(ctx)
		if err != nil {
			return nil, err
		}
		stored, err := Decode(old)
		if err != nil {
			return nil, err
		}
		next := stored.Merge(more).Encode()
		if done, err := s.swap(ctx, old, next); done || err != nil {
			return next, err
		}
	}
}

//go:embed swap.lua
var swapLua string

var swapScript = redis.NewScript(swapLua)

// Redis is a Store for any number of replicas.
type Redis struct {
	Client redis.Cmdable
	Key    string
}

func (r Redis) read(ctx context.Context) ([]byte, error) {
	data, err := r.Client.Get(ctx, r.Key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return data, err
}

func (r Redis) swap(ctx context.Context, old, next []byte) (bool, error) {
	return swapScript.Run(ctx, r.Client, []string{r.Key}, old, next).Bool()
}

// File is a Store for one writer, at this path.
type File string

func (f File) read(context.Context) ([]byte, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (f File) swap(_ context.Context, _, next []byte) (bool, error) {
	return true, disk.Replace(string(f), next)
}
