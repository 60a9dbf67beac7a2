//go:build shops

package shops

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"seawall/internal/test/rig"
)

// settle waits until every write has ended, and every sender who can learn of that has.
func (l *ledger) settle() {
	l.t.Helper()
	for _, o := range l.all() {
		switch {
		case o.channel == byForm:
			o.readPage()
		case o.receipt == "":
		case o.channel == byAPI:
			l.readResponse(o)
		default:
			l.awaitEnd(o)
		}
	}
}

// awaitEnd watches the receipt of a write whose sender would not.
func (l *ledger) awaitEnd(o *order) {
	l.t.Helper()
	rig.Eventually(l.t, o.reference+" has ended", func() bool {
		return l.Get("/.seawall/receipts/" + o.receipt).Want(http.StatusOK).JSON()["state"] != "queued"
	})
}

// audit holds the shop's database to what the senders were told, and returns the operator's list.
func (l *ledger) audit(when string) map[string]rig.ListedWrite {
	l.t.Helper()
	l.settle()
	rows, listed := l.rows(), rig.ListWrites(l.t, l.File)
	counts, strays := map[string]int{}, maps.Clone(listed)
	for _, o := range l.all() {
		made, entry := rows[o.reference], listed[o.receipt]
		if fault := o.faultOf(made, entry); fault != "" {
			l.t.Errorf("%s, %s %s: its sender was told %q, its rows are %q, and the list has %+v", when, o.reference, fault, o.told, made, entry)
		}
		kind := fmt.Sprintf("%s, told %s, %d rows", o.channel, o.told, len(made))
		if entry.State != "" {
			kind += fmt.Sprintf(", listed as %s %d", entry.State, entry.Status)
		}
		counts[kind]++
		delete(rows, o.reference)
		delete(strays, o.receipt)
	}
	if len(rows) > 0 || len(strays) > 0 {
		l.t.Errorf("%s, no sender knows of the rows %q, or of the listed writes %+v", when, rows, strays)
	}
	var table strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%5d  %s", counts[kind], kind)
	}
	l.t.Logf("%s, %d orders were sent and %d are listed:%s", when, len(l.all()), len(listed), &table)
	return listed
}

// faultOf says which promise an order's rows and its entry in the list break, or returns "".
func (o *order) faultOf(rows []string, entry rig.ListedWrite) string {
	made, listed := len(rows) > 0, verdict(entry.State)
	switch {
	case len(rows) > 1:
		return "was made more than once"
	case made && rows[0] != o.customer:
		return "was made for another customer"
	case o.told == succeeded && !made:
		return "was confirmed and not made"
	case made && (o.told == failed || o.told == soldOut || listed == failed):
		return "was refused and made"
	case (o.told == accepted || o.told == turnedAway && o.channel != byStripe) && !made && listed == "":
		return "is lost in silence"
	case (o.told == failed || o.told == inDoubt) && listed != o.told, o.told == succeeded && listed != "":
		return "is not in the list as its sender knows it"
	}
	return ""
}

// secrets returns the name of each cookie, token and signature that the senders have used, by its value.
func (l *ledger) secrets() map[string]string {
	secrets := map[string]string{}
	for _, r := range l.Origin.Requests() {
		for _, cookie := range r.Cookies() {
			secrets[cookie.Value] = cookie.Name
		}
	}
	for _, o := range l.all() {
		if name, value, ok := strings.Cut(o.credential, ": "); ok {
			secrets[value[strings.LastIndexAny(value, " =")+1:]] = name
		}
	}
	return secrets
}

// wantNoSecretStored searches all that Kafka and Redis hold.
func (l *ledger) wantNoSecretStored() {
	l.t.Helper()
	var inKafka []byte
	for _, topic := range []string{l.topic, l.topic + "-dead", "__consumer_offsets"} {
		for _, r := range rig.Records(l.t, l.kafka.Address.Address, topic) {
			inKafka = append(append(inKafka, r.Key...), r.Value...)
			for _, h := range r.Headers {
				inKafka = append(append(inKafka, h.Key...), h.Value...)
			}
		}
	}
	rig.Must(l.t, l.redis.ConfigSet(l.t.Context(), "rdbcompression", "no").Err())
	stores := map[string][]byte{"Kafka": inKafka, "Redis": l.redis.Snapshot()}

	secrets, orders := l.secrets(), l.all()
	known := orders[slices.IndexFunc(orders, func(o *order) bool { return o.receipt != "" })].receipt
	for store, data := range stores {
		if !readable(data, known) {
			l.t.Errorf("the search does not even find a receipt in %s", store)
		}
		for value, name := range secrets {
			if readable(data, value) {
				l.t.Errorf("%s can be read in %s: %s", name, store, value)
			}
		}
	}
	names := slices.Compact(slices.Sorted(maps.Values(secrets)))
	for _, name := range []string{"sessionid", "csrftoken", "messages", "Authorization", "X-Hub-Signature-256"} {
		if !slices.Contains(names, name) {
			l.t.Errorf("no %s was searched for", name)
		}
	}
	l.t.Logf("%d values of %q were searched for in %d bytes of Kafka and %d of Redis", len(secrets), names, len(inKafka), len(stores["Redis"]))
}

// readable reports whether data holds a text as it is, in hex, or anywhere inside base64.
func readable(data []byte, text string) bool {
	forms := []string{text, hex.EncodeToString([]byte(text))}
	for skip := range 3 {
		rest := []byte(text[skip:])
		rest = rest[:len(rest)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString(rest), base64.URLEncoding.EncodeToString(rest))
	}
	return slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(form)) })
}
