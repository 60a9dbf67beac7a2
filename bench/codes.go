package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"seawall/internal/codes"
)

// codesSuite starts a replica without codes, and one with a million.
func codesSuite(ctx context.Context, l *lab) error {
	fmt.Println("\ncodes\tstart, s\tlive heap, MiB\tpeak resident, MiB")
	for _, n := range []int{0, 1_000_000} {
		file, err := l.writeCodes(n)
		if err != nil {
			return err
		}
		began := time.Now()
		replica, err := l.startSidecar(ctx, "rooms: {sale: {capacity: 1, lanes: {fans: {share: 50%, codes_file: "+file+"}}}}\nroutes: [{room: sale}]\n")
		if err != nil {
			return err
		}
		took := time.Since(began)
		live, peak, err := replica.memory(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%d\t%.2f\t%.1f\t%d\n", n, took.Seconds(), live/mib, peak/mib)
		l.KillAll()
	}
	return nil
}

func (l *lab) writeCodes(n int) (path string, _ error) {
	var file strings.Builder
	file.WriteString("code\n")
	for range n {
		file.WriteString(codes.Random() + "\n")
	}
	path = filepath.Join(l.Dir, "codes.csv")
	return path, os.WriteFile(path, []byte(file.String()), 0o600)
}

// memory returns the bytes of a sidecar's live heap, and the most that it has had resident.
func (e *edge) memory(ctx context.Context) (live float64, peak uint64, _ error) {
	profile, err := e.admin(ctx, "/debug/pprof/heap?gc=1&debug=1")
	_, peak, usageErr := usage(e.service)
	live, parseErr := strconv.ParseFloat(string(regexp.MustCompile(`# HeapAlloc = (\d+)|$`).FindSubmatch(profile)[1]), 64)
	return live, peak, errors.Join(err, usageErr, parseErr)
}
