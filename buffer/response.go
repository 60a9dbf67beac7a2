package buffer

import (
	"errors"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/response"
	"seawall/buffer/internal/sender"
	"seawall/internal/web"
)

// The ways in which Response fails.
var (
	ErrNotKept     = errors.New("the origin's response is not kept")
	ErrNotSender   = errors.New("the write is another sender's")
	ErrUnavailable = errors.New("the origin's response cannot be read just now")
)

// A Reader is a request for the origin's response to a write.
type Reader struct {
	Header web.Header
	// Account is its verified login, and Browser the value of our cookie. Each may be empty.
	Account, Browser string
	// VisitorIn reports whether it has a token that was valid for a room's visitor at a time.
	VisitorIn func(room, visitor string, at time.Time) bool
	// Sent says that this very request is the write, or a repeat of it.
	Sent bool
}

// A Response is the origin's.
type Response struct {
	web.Response
	// Target is a link to the URL that gave it.
	Target string
	// Room and Visitor are those of the write, if it had a token.
	Room, Visitor string
	// Proven says that the reader has more than the receipt to show that the write is its own.
	Proven bool
}

// Response returns the origin's response to a finished write.
func (b *Buffer) Response(r Receipt, reader Reader) (*Response, error) {
	var stored []byte
	err := ErrUnavailable
	b.read(func() { stored, err = b.receipts.Response(r.outcome.Receipt) })
	switch {
	case err != nil:
		return nil, ErrUnavailable
	case len(stored) == 0:
		return nil, ErrNotKept
	}
	kept, err := response.Open(stored, r.outcome.Receipt, b.sealer.Load())
	if err != nil {
		b.producer.logThrottle.Do(func() { b.log.Error("the origin's response to a write cannot be opened", "error", err) })
		return nil, ErrUnavailable // this replica may not have the drain's new key yet
	}

	owner := kept.Owner
	standing := owner.Standing(sender.Reader{
		Header: reader.Header, Account: accountDigest(reader.Account), Browser: reader.Browser,
		// A token that has expired during the backlog still shows who its visitor was.
		IsVisitor: owner.Visitor != "" && (reader.VisitorIn(owner.Room, owner.Visitor, kept.Sent) || reader.VisitorIn(owner.Room, owner.Visitor, time.Now())),
	})
	if standing == sender.Stranger {
		return nil, ErrNotSender
	}
	return &Response{
		Response: web.Response{Status: kept.Status, Header: kept.Header, Body: kept.Body},
		Target:   kept.Target, Room: owner.Room, Visitor: owner.Visitor, Proven: standing == sender.Sender || reader.Sent,
	}, nil
}

// Given notes that a write's response is being given to its sender, and returns how long ago it first was.
func (b *Buffer) Given(r Receipt) (ago time.Duration) {
	b.read(func() {
		ago = b.receipts.Note(r.outcome, receiptstore.GotResponse, response.Life)
		if r.Age() < doubleTap {
			b.receipts.Note(r.outcome, receiptstore.SawOutcome, doubleTap)
		}
	})
	return ago
}
