package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"seawall/internal/app/admin"
	"seawall/internal/config"
)

type adminRequest struct {
	method, path string
	body         any
	// private marks a read that always needs a token.
	private bool
	// insist, if set, asks the operator about a refusal for the room's visitors, and returns the request to send then.
	insist func(admin.Problem) (adminRequest, error)
}

// withAdmin makes a command send one request to the admin API, and print the
// answer, which is a T. Given several replicas, it asks each.
func withAdmin[T any](cmd *cobra.Command, show func(io.Writer, T) error, requestFrom func(args []string) (adminRequest, error)) *cobra.Command {
	replicas := cmd.Flags().StringSlice("admin", nil, "the admin `addresses` to ask (default listen.admin)")
	asJSON := cmd.Flags().Bool("json", false, "print the API's answer")
	tokenFile := cmd.Flags().String("token-file", "", "the `file` with the admin token (default admin_token_file)")
	path := configFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		request, err := requestFrom(args)
		if err != nil {
			return err
		}
		targets, token, err := findAdmin(*path, *replicas, *tokenFile, request.method != http.MethodGet || request.private)
		if err != nil {
			return err
		}
		answers, failures := askAll[T](cmd.Context(), request, targets, token)
		if refusal, ok := errors.AsType[admin.Problem](failures[0]); ok && refusal.Visitors > 0 && request.insist != nil {
			if request, err = request.insist(refusal); err != nil {
				return err
			}
			answers, failures = askAll[T](cmd.Context(), request, targets, token)
		}
		for i, answer := range answers {
			switch {
			case failures[i] != nil:
				failures[i] = fmt.Errorf("%s: %w", targets[i], failures[i])
			case *asJSON:
				failures[i] = json.NewEncoder(cmd.OutOrStdout()).Encode(answer)
			default:
				failures[i] = show(cmd.OutOrStdout(), answer)
			}
		}
		return errors.Join(failures...)
	}
	return cmd
}

// findAdmin takes from the configuration file only what the flags do not give. An operator
// needs these commands most when something is wrong, and that may be the file.
func findAdmin(path string, replicas []string, tokenFile string, needsToken bool) (_ []string, token string, err error) {
	if len(replicas) == 0 {
		address, err := config.LoadAdminAddress(path)
		if err != nil {
			return nil, "", fmt.Errorf("%w\nto do without that file, give --admin", err)
		}
		replicas = []string{address.String()}
	}
	switch {
	case tokenFile != "":
		token, err = config.ReadSecret(tokenFile)
	case needsToken:
		if token, err = config.LoadAdminToken(path); err != nil {
			err = fmt.Errorf("%w\nto do without that file, give --token-file", err)
		}
	default:
		token, _ = config.LoadAdminToken(path) // the sidecar says so if it needs one to be read
	}
	return replicas, token, err
}

// askAll sends a request to each replica. They are asked side by side, so that one which
// does not answer delays no other.
func askAll[T any](ctx context.Context, request adminRequest, replicas []string, token string) ([]T, []error) {
	answers, failures := make([]T, len(replicas)), make([]error, len(replicas))
	ask := func(wanted func(T) bool) {
		var asking sync.WaitGroup
		for i, replica := range replicas {
			if failures[i] == nil && wanted(answers[i]) {
				asking.Go(func() {
					var answer T
					failures[i] = request.send(ctx, replica, token, &answer)
					answers[i] = answer
				})
			}
		}
		asking.Wait()
	}
	ask(func(T) bool { return true })

	// In an emergency, those that have started during the outage are told what the others know.
	outcomes, _ := any(answers).([]admin.Outcome)
	if change, ok := request.body.(admin.Change); ok {
		if change.Line = newestLine(outcomes); change.Line != nil {
			request.body = change
			ask(func(answer T) bool { return any(answer).(admin.Outcome).Unknown })
		}
	}
	return answers, failures
}

func newestLine(outcomes []admin.Outcome) (line json.RawMessage) {
	age := math.Inf(1)
	for _, o := range outcomes {
		if o.Line != nil && o.AgeSeconds < age {
			line, age = o.Line, o.AgeSeconds
		}
	}
	return line
}

func (r adminRequest) send(ctx context.Context, replica, token string, answer any) error {
	addr, err := config.ParseAddress(replica)
	if err != nil {
		return fmt.Errorf("expected %w", err)
	}
	body, err := json.Marshal(r.body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, "http://seawall"+r.path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := clientOf(addr).Do(req)
	if err != nil {
		return fmt.Errorf("the sidecar does not answer: %w", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		problem := admin.Problem{Detail: resp.Status}
		_ = json.NewDecoder(resp.Body).Decode(&problem) // if the body is not a Problem, the status is shown
		if token == "" && resp.StatusCode == http.StatusUnauthorized {
			problem.Detail += "; give --token-file"
		}
		return problem
	}
	return json.NewDecoder(resp.Body).Decode(answer)
}

// clientOf returns a client whose every request goes to one listener.
func clientOf(addr config.Address) *http.Client {
	addr = addr.Dialable()
	return &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, addr.Network, addr.Address)
		},
	}}
}
