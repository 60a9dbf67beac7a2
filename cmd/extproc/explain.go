package main

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"seawall/filter"
	"seawall/internal/config"
	"seawall/internal/web"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain METHOD URL",
		Short: "Say which route, limits, room and cache key a request would get",
		Example: `  extproc explain --config seawall.yaml GET https://shop.example/catalog -H 'Cookie: cart=7'
  extproc explain --config seawall.yaml GET /catalog --response-header 'Cache-Control: private'`,
		Args: cobra.ExactArgs(2),
	}
	flags := cmd.Flags()
	requestLines := flags.StringArrayP("header", "H", nil, "a request header, as 'Name: value'")
	responseLines := flags.StringArray("response-header", nil, "a header of the origin's response, to ask whether that would be stored")
	status := flags.Int("status", 200, "the status of the origin's response")
	client := flags.IP("client", []byte{192, 0, 2, 1}, "the client's address")
	return withConfig(cmd, func(file *config.File, args []string) (err error) {
		req, err := parseRequest(args[0], args[1])
		if err != nil {
			return err
		}
		req.Client, _ = netip.AddrFromSlice(*client)
		req.Client = req.Client.Unmap()
		resp := &web.Response{Status: *status}
		if req.Header, err = parseHeader(*requestLines); err != nil {
			return err
		}
		if resp.Header, err = parseHeader(*responseLines); err != nil {
			return err
		}
		length, _ := strconv.Atoi(req.Header.Get("content-length"))
		req.HasBody = length > 0 || req.Header.Has("transfer-encoding")

		out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		for topic, text := range filter.Explain(file, req, resp) {
			fmt.Fprintf(out, "%s\t%s\n", topic, text)
		}
		return out.Flush()
	})
}

// urlParts splits a URL and leaves its path as it was typed. url.Parse would
// refuse or mend the very spellings that are worth asking about.
var urlParts = regexp.MustCompile(`^(?:(?i:(https?))://)?([^/?#]*)([^#]*)`)

func parseRequest(method, url string) (*web.Request, error) {
	parts := urlParts.FindStringSubmatch(url)
	req := &web.Request{Method: strings.ToUpper(method), Scheme: strings.ToLower(parts[1]), Host: parts[2], Target: parts[3]}
	if strings.HasSuffix(req.Host, ":") && strings.HasPrefix(req.Target, "//") {
		return nil, fmt.Errorf("expected an http or https URL, or a path, but found %q", url)
	}
	if req.Scheme == "" {
		req.Scheme = "http"
	}
	if !strings.HasPrefix(req.Target, "/") {
		req.Target = "/" + req.Target
	}
	return req, nil
}

func parseHeader(lines []string) (web.Header, error) {
	var header web.Header
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, fmt.Errorf("expected a header as 'Name: value', but found %q", line)
		}
		header.Add(strings.ToLower(web.TrimSpace(name)), web.TrimSpace(value))
	}
	return header, nil
}
