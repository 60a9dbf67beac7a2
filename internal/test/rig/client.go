package rig

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Client writes HTTP/1.1 byte for byte, since net/http would mend or refuse
// the very requests that a guard must withstand.
type Client struct {
	Address string
	t       testing.TB
	from    string
	tls     *tls.Config // nil for plain HTTP
}

// ClientOf returns a client of a listener that no Stack has.
func ClientOf(t testing.TB, address string) Client { return Client{Address: address, t: t} }

// From returns a client with another loopback address, such as 127.0.0.2.
func (c Client) From(ip string) Client {
	c.from = ip
	return c
}

// URL returns the origin at which a browser finds this client's listener, such as
// https://shop.example:11000. The host must end in .example.
func (c Client) URL(host string) string { return originURL(c.tls != nil, host, c.Address) }

func originURL(https bool, host, address string) string {
	_, port, _ := net.SplitHostPort(address)
	if https {
		return "https://" + host + ":" + port
	}
	return "http://" + host + ":" + port
}

// A Response is an answer, read to its end, or the error that came in its place.
type Response struct {
	Status int
	Header http.Header
	Body   string
	// Trailer is set only over HTTP/2.
	Trailer http.Header
	Err     error

	t       testing.TB
	request string
}

// Get is Do for a GET.
func (c Client) Get(target string, header ...string) *Response {
	return c.Do("GET", target, "", header...)
}

// Do sends one request, with header lines such as "Cookie: a=b". The host is
// shop.example unless a line names another.
func (c Client) Do(method, target, body string, header ...string) *Response {
	return c.Begin(method, target, body, header...).Await()
}

// A Call is a request that has been sent, on a connection of its own.
type Call struct {
	Conn     net.Conn
	method   string
	response Response
}

// Begin sends a request and does not wait for the answer.
func (c Client) Begin(method, target, body string, header ...string) *Call {
	call := &Call{method: method, response: Response{t: c.t, request: fmt.Sprintf("%s %.200q %.200q", method, target, header)}}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(cmp.Or(c.from, "127.0.0.1"))}}
	call.Conn, call.response.Err = dialer.DialContext(context.Background(), "tcp", c.Address)
	if call.response.Err != nil {
		return call
	}
	if c.tls != nil {
		call.Conn = tls.Client(call.Conn, c.tls)
	}
	c.t.Cleanup(call.HangUp)

	lines := "\r\n" + strings.Join(append(header[:len(header):len(header)], ""), "\r\n")
	if !strings.Contains(lines, "\r\nHost:") {
		lines += "Host: shop.example\r\n"
	}
	if body != "" && !strings.Contains(lines, "\r\nTransfer-Encoding:") && !strings.Contains(lines, "\r\nContent-Length:") {
		lines += fmt.Sprintf("Content-Length: %d\r\n", len(body))
	}
	_ = call.Conn.SetDeadline(time.Now().Add(time.Minute))
	// An early refusal can cut the write short. Await reads whatever came.
	_, _ = io.WriteString(call.Conn, method+" "+target+" HTTP/1.1"+lines+"\r\n"+body)
	return call
}

// HangUp closes the connection.
func (c *Call) HangUp() { _ = c.Conn.Close() }

// Await reads the answer, and hangs up.
func (c *Call) Await() *Response {
	r := &c.response
	if r.Err != nil {
		return r
	}
	defer c.HangUp()
	reader := bufio.NewReader(c.Conn)
	for r.Status == 0 || r.Status == http.StatusContinue {
		resp, err := http.ReadResponse(reader, &http.Request{Method: c.method})
		r.Err = err
		if err != nil {
			return r
		}
		body, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		r.Status, r.Header, r.Body, r.Err = resp.StatusCode, resp.Header, string(body), err
	}
	return r
}

// Crowd sends n requests at once. The function that it returns waits for the
// answers.
func Crowd(n int, send func(i int) *Response) func() []*Response {
	responses := make([]*Response, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { responses[i] = send(i) })
	}
	return func() []*Response {
		wg.Wait()
		return responses
	}
}

// Want ends the test unless the answer came whole, with this status and with
// these header lines. "Name:" alone says that there is no such header.
func (r *Response) Want(status int, header ...string) *Response {
	r.t.Helper()
	if r.Err != nil || r.Status != status {
		r.t.Fatalf("%s: want %d, got %s", r.request, status, r)
	}
	for _, line := range header {
		name, want, _ := strings.Cut(line, ":")
		if got := strings.Join(r.Header.Values(name), "\n"); got != strings.TrimSpace(want) {
			r.t.Fatalf("%s: want %s, got %s", r.request, line, r)
		}
	}
	return r
}

// WantBody ends the test unless the answer is a 200 with this body.
func (r *Response) WantBody(body string) *Response {
	r.t.Helper()
	r.Want(http.StatusOK)
	if r.Body != body {
		r.t.Fatalf("%s: want the body %.200q, got %s", r.request, body, r)
	}
	return r
}

// WantRefusal ends the test unless the answer is a whole refusal of ours.
func (r *Response) WantRefusal(status int, reason string) *Response {
	r.t.Helper()
	r.Want(status, "Seawall-Reason: "+reason, "Content-Type: application/problem+json", "Cache-Control: no-store")
	if body := r.JSON(); body["reason"] != reason || body["status"] != float64(status) {
		r.t.Fatalf("%s: the body does not match the refusal: %s", r.request, r)
	}
	return r
}

// JSON returns the body as an object.
func (r *Response) JSON() map[string]any {
	r.t.Helper()
	var object map[string]any
	if err := json.Unmarshal([]byte(r.Body), &object); err != nil {
		r.t.Fatalf("%s: want JSON, got %s", r.request, r)
	}
	return object
}

func (r *Response) String() string {
	return fmt.Sprintf("%d %v %.300q (error: %v)", r.Status, r.Header, r.Body, r.Err)
}
