// Package response is the form in which Redis holds the origin's response to a write.
//
// The text is a line of JSON, the header's lines, an empty line and the body. It is
// compressed with DEFLATE, and then sealed.
package response

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"seawall/buffer/internal/seal"
	"seawall/buffer/internal/sender"
	"seawall/internal/web"
)

const (
	version = 1
	// MaxBody bounds the body of a response that is kept.
	MaxBody = 1 << 20
	// Life is how long a response is kept.
	Life = time.Hour
)

// A Kept is a response, with what is needed to give it to the right reader.
type Kept struct {
	Version int          `json:"version"`
	Owner   sender.Owner `json:"owner"`
	// Sent is when the write was accepted.
	Sent time.Time `json:"sent"`
	// Target is a link to the URL that gave the response.
	Target string     `json:"target"`
	Status int        `json:"status"`
	Header web.Header `json:"-"`
	Body   []byte     `json:"-"`
}

// A compressor takes a megabyte to make.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return w
}}

// Seal returns what to store for a receipt.
func Seal(k Kept, receipt string, keys *seal.Keys) []byte {
	k.Version = version
	head, _ := json.Marshal(k) // strings, numbers and a time cannot fail
	for _, f := range k.Header {
		head = fmt.Appendf(head, "\n%s %s", f.Name, f.Value)
	}
	var text bytes.Buffer
	w := compressors.Get().(*flate.Writer) //nolint:forcetypeassert // the pool holds nothing else
	defer compressors.Put(w)
	w.Reset(&text)
	// A Buffer takes every write.
	_, _ = w.Write(append(head, "\n\n"...))
	_, _ = w.Write(k.Body)
	_ = w.Close()
	return keys.Seal(nil, text.Bytes(), []byte(receipt))
}

// Open reads what Seal returned.
func Open(stored []byte, receipt string, keys *seal.Keys) (*Kept, error) {
	compressed, err := keys.Open(stored, []byte(receipt))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(compressed)), 2*MaxBody))
	if err != nil {
		return nil, err
	}
	head, body, _ := bytes.Cut(text, []byte("\n\n"))
	lines := strings.Split(string(head), "\n")
	k := &Kept{Body: body}
	if err := json.Unmarshal([]byte(lines[0]), k); err != nil {
		return nil, err
	}
	if k.Version != version {
		return nil, fmt.Errorf("it has format %d, and this release reads %d", k.Version, version)
	}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, " ")
		k.Header.Add(name, value)
	}
	return k, nil
}
