package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"seawall/internal/app/doctor"
	"seawall/internal/config"
	"seawall/internal/probe"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Find what a running edge would fail at in silence", Args: cobra.NoArgs}
	var opts doctor.Options
	flags := cmd.Flags()
	edge := flags.String("url", "", "the edge as visitors reach it, such as https://shop.example")
	headers := flags.StringArrayP("header", "H", nil, "a header for every request, as `Name: value`")
	caFile := flags.String("ca-file", "", "a `file` of the authorities that vouch for the edge (default the system's)")
	admins := flags.StringSlice("admin", nil, "admin `addresses` to ask as well; a name stands for all of its addresses")
	flags.TextVar(&opts.Client, "client", netip.Addr{}, "the `address` that the edge should take this machine for")
	flags.IntVar(&opts.Streams, "streams", 1500, "how many requests to hold at once, or 0 for none")
	asJSON := flags.Bool("json", false, "print a line of JSON for each finding")
	require(cmd, "url")
	return withConfig(cmd, func(file *config.File, _ []string) (err error) {
		opts.URL, err = url.Parse(*edge)
		if err != nil || opts.URL.Host == "" || opts.URL.Scheme != "http" && opts.URL.Scheme != "https" {
			return fmt.Errorf("--url: expected an http or https URL, but found %q", *edge)
		}
		if opts.Streams < 0 {
			return fmt.Errorf("--streams: expected at least 0, but found %d", opts.Streams)
		}
		if opts.Header, err = parseHeader(*headers); err != nil {
			return fmt.Errorf("--header: %w", err)
		}
		if opts.TLS, err = clientTLS(*caFile); err != nil {
			return fmt.Errorf("--ca-file: %w", err)
		}
		opts.File, opts.Admins = file, replicasAt(cmd.Context(), *admins, file.Operators)

		faults := 0
		err = doctor.Examine(cmd.Context(), opts, func(f doctor.Finding) {
			if f.Fix != "" {
				faults++
			}
			switch out := cmd.OutOrStdout(); {
			case *asJSON:
				_ = json.NewEncoder(out).Encode(f) // the exit status still reports any failure
			case f.Fix == "":
				fmt.Fprintf(out, "ok    %s: %s\n", f.Check, f.Detail)
			default:
				fmt.Fprintf(out, "FAIL  %s: %s\n      %s\n", f.Check, f.Detail, f.Fix)
			}
		})
		if err == nil && faults > 0 {
			return fmt.Errorf("checks that failed: %d", faults)
		}
		return err
	})
}

func clientTLS(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return new(tls.Config), nil
	}
	pem, err := os.ReadFile(caFile)
	c := &tls.Config{RootCAs: x509.NewCertPool()}
	if err == nil && !c.RootCAs.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no certificate in PEM", caFile)
	}
	return c, err
}

// replicasAt returns a way to ask each replica behind some admin addresses.
func replicasAt(ctx context.Context, addresses []string, operators []config.Admin) map[string]func(context.Context) (probe.Replica, error) {
	asks := map[string]func(context.Context) (probe.Replica, error){}
	var token string
	if len(operators) > 0 {
		token = slices.MinFunc(operators, func(a, b config.Admin) int { return a.Role.Compare(b.Role) }).Token
	}
	for _, address := range addresses {
		for _, one := range resolve(ctx, address) {
			asks[one] = func(ctx context.Context) (r probe.Replica, err error) {
				err = adminRequest{method: http.MethodGet, path: "/replica"}.send(ctx, one, token, &r)
				return r, err
			}
		}
	}
	return asks
}

// resolve lists the addresses of a name, such as a headless Service's. It leaves
// any other address as it is.
func resolve(ctx context.Context, address string) (all []string) {
	host, port, _ := net.SplitHostPort(address) // the request reports a bad one
	if host != "unix" && host != "localhost" {
		ips, _ := net.DefaultResolver.LookupHost(ctx, host)
		for _, ip := range ips {
			all = append(all, net.JoinHostPort(ip, port))
		}
	}
	if len(all) == 0 {
		return []string{address}
	}
	return all
}
