package record

import (
	"bufio"
	"bytes"
	"fmt"
	"net/textproto"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/web"
)

// A write that decodes is the one that was stored, also as a dead letter, and no
// part of it can add a line to the request that delivers it.
func FuzzRecord(f *testing.F) {
	keys := newKeys("a")
	f.Add("POST", "shop.example:443", "/orders?a=%20", "content-type", "text/plain; \xff", uint32(0), []byte("{}"))
	f.Add("PUT", "", "/a HTTP/1.1\r\nx: y", "a", "", uint32(1), []byte{})
	f.Add("POST", "shop", "/", "a", "1\r\nseawall-visitor: ann", uint32(1<<31), []byte{0})
	f.Fuzz(func(t *testing.T, method, host, target, name, value string, millis uint32, body []byte) {
		if strings.HasPrefix(name, "seawall-") {
			t.Skip("no client's header of this name is stored")
		}
		want := &Write{
			Method: method, Host: host, Target: target, Receipt: "receipt", Time: time.UnixMilli(1.8e12 + int64(millis)).UTC(),
			Header: web.Header{{Name: name, Value: value}}, Body: append([]byte{}, body...),
		}
		want.Envelope = Envelope{Client: "192.0.2.1", Header: web.Header{{Name: "cookie", Value: "a=b c"}}}
		r := Encode(want, "orders", "key", keys, new(Scratch))
		letter := DeadLetter(DeadLetter(r, "dead", Failure{Reason: "500", Excerpt: body}, keys), "deader", Failure{Reason: "400"}, keys)
		var err error
		for _, r := range []*kgo.Record{r, letter, Replay(letter, "orders")} {
			var got *Write
			got, err = Decode(r)
			opened := got.Open(keys)
			if got.sealed, got.Again = nil, ""; !reflect.DeepEqual(got, want) || opened != nil {
				t.Fatalf("got %+v (%v, %v)\nwant %+v", got, err, opened, want)
			}
		}
		if err != nil {
			return
		}
		head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nhost: %s\r\n%s: %s\r\n\r\n", method, target, host, name, value)
		origin := textproto.NewReader(bufio.NewReader(bytes.NewReader(head)))
		line, _ := origin.ReadLine()
		if _, err := origin.ReadMIMEHeader(); err != nil || strings.Count(line, " ") != 2 || bytes.Count(head, []byte("\n")) != 4 {
			t.Errorf("the origin would be sent %q (%v)", head, err)
		}
	})
}
