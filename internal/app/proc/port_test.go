package proc

import "testing"

// Two of them in one process start from the same port, as two processes may.
func TestPortsThatRunSideBySideShareNone(t *testing.T) {
	var first, second Ports
	given := map[string]bool{}
	for range 3 * blockSize {
		for _, ports := range []*Ports{&first, &second} {
			addr, err := ports.Next()
			if err != nil || given[addr.Address] {
				t.Fatalf("got %v, which was given before, or the error %v", addr, err)
			}
			given[addr.Address] = true
		}
	}
}
