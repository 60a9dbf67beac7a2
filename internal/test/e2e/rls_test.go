package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typepb "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/app/proc"
	"seawall/internal/test/rig"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomRules writes a list of descriptors in YAML's flow style.
func randomRules(random *rand.Rand, depth int) string {
	var nodes []string
	for _, key := range []string{"a", "b"} {
		for _, value := range []string{"", "x", "x*", "xy", "*", "7"} {
			if random.IntN(5) < 3 {
				continue
			}
			node := fmt.Sprintf("key: %s, value: %q, shadow_mode: %t, quota_mode: %t, detailed_metric: %t",
				key, value, random.IntN(6) == 0, random.IntN(6) == 0, random.IntN(6) == 0)
			if strings.HasSuffix(value, "*") {
				node += fmt.Sprintf(", share_threshold: %t", random.IntN(2) == 0)
			}
			name := pick(random, "", "name: p, ", "name: q, ", "replaces: [{name: p}], ", "name: p, replaces: [{name: q}], ")
			switch random.IntN(8) {
			case 0:
			case 1:
				node += ", rate_limit: {" + name + "unlimited: true}"
			default:
				node += fmt.Sprintf(", rate_limit: {%sunit: %s, requests_per_unit: %d}", name, pick(random, "DAY", "day", "Week", "month", "year"), random.IntN(12))
			}
			if depth > 1 && random.IntN(3) > 0 {
				node += ", descriptors: " + randomRules(random, depth-1)
			}
			nodes = append(nodes, "{"+node+"}")
		}
	}
	random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return "[" + strings.Join(nodes, ",\n  ") + "]"
}

func randomQuestion(random *rand.Rand, domain string) *pb.RateLimitRequest {
	req := &pb.RateLimitRequest{Domain: domain, HitsAddend: pick[uint32](random, 0, 0, 1, 3)}
	for range pick(random, 1, 1, 1, 2, 3) {
		d := new(common.RateLimitDescriptor)
		for range pick(random, 1, 1, 1, 2, 2, 3) {
			d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: pick(random, "a", "b"), Value: pick(random, "x", "xy", "xz", "X", "7", "")})
		}
		switch random.IntN(12) {
		case 0:
			d.HitsAddend = wrapperspb.UInt64(pick[uint64](random, 0, 2, 5))
		case 1:
			d.Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: pick[uint32](random, 2, 9), Unit: typepb.RateLimitUnit_DAY}
		}
		req.Descriptors = append(req.Descriptors, d)
	}
	return req
}

// startPeer runs envoyproxy/ratelimit on the rules of a stack.
func startPeer(t *testing.T, s *rig.Stack) pb.RateLimitServiceClient {
	listen := rig.FreeAddress(t)
	cmd := proc.RateLimit(rig.Tool(t, "ratelimit"), filepath.Join(s.Dir, "ratelimit"), listen, rig.StartRedis(t).Servers[0].Address,
		"LIMIT_RESPONSE_HEADERS_ENABLED=true")
	peer, err := proc.Start(t.Context(), cmd, listen)
	rig.Must(t, err)
	t.Cleanup(peer.Kill)
	return pb.NewRateLimitServiceClient(dial(t, listen.Address))
}

// alike removes from two answers what may differ: the fields that we add to a
// refusal, and a second that may have passed between them.
func alike(ours, theirs *pb.RateLimitResponse) bool {
	if ours.GetOverallCode() == pb.RateLimitResponse_OVER_LIMIT {
		ours.ResponseHeadersToAdd = ours.GetResponseHeadersToAdd()[:3]
	}
	for i, status := range ours.GetStatuses() {
		if other := theirs.GetStatuses()[i].GetDurationUntilReset(); (status.GetDurationUntilReset().AsDuration() - other.AsDuration()).Abs() <= 2*time.Second {
			status.DurationUntilReset = other
		}
	}
	if len(ours.GetResponseHeadersToAdd()) == 3 && len(theirs.GetResponseHeadersToAdd()) == 3 {
		ours.ResponseHeadersToAdd[2].Value = theirs.GetResponseHeadersToAdd()[2].GetValue()
	}
	return proto.Equal(ours, theirs)
}

func TestSameAnswersAsEnvoyRateLimit(t *testing.T) {
	const domains = 120
	for name, fleet := range map[string]bool{"memory": false, "Redis": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// No window may end during the test. Longer ones end at midnight too.
			if left := 24*time.Hour - time.Duration(time.Now().UnixNano())%(24*time.Hour); left < 2*time.Minute {
				time.Sleep(left + time.Second)
			}
			// The peer names a count by the start of its window alone. On the first day of its week, month or
			// year, it takes a day's override and a longer rule for one limit, and we do not.
			day := time.Now().Unix() / 86400
			peerMixesUnits := day%7 == 0 || day%30 == 0 || day%365 == 0
			random := rand.New(rand.NewPCG(1, uint64(len(name))))
			opts := rig.Options{Config: "rls: {rules: ratelimit, headers: true}\n", Files: map[string]string{}}
			for i := range domains {
				opts.Files[fmt.Sprintf("ratelimit/%d.yaml", i)] = fmt.Sprintf("domain: d%d\ndescriptors: %s", i, randomRules(random, 3))
			}
			if fleet {
				opts.Config += strings.Replace(rig.StartRedis(t).Config, "{", "{timeout: 1s, ", 1)
			}
			s := rig.Start(t, opts)
			seawall, peer := pb.NewRateLimitServiceClient(dial(t, s.GRPC.Address)), startPeer(t, s)

			verdicts := map[pb.RateLimitResponse_Code]int{}
			for i := range domains + 1 { // the last is unknown
				for range 100 {
					req := randomQuestion(random, fmt.Sprint("d", i))
					for _, d := range req.GetDescriptors() {
						// A fleet does not count a remembered refusal, which a larger quota would see.
						if (fleet || peerMixesUnits) && d.GetLimit() != nil {
							d.Entries[0].Value += fmt.Sprint(" up to ", d.GetLimit().GetRequestsPerUnit())
						}
					}
					theirs, err := peer.ShouldRateLimit(t.Context(), req)
					rig.Must(t, err)
					ours, err := seawall.ShouldRateLimit(t.Context(), req)
					rig.Must(t, err)
					verdicts[ours.GetOverallCode()]++

					// The peer drains the other limits of a refused request, and we do
					// not. From here on, this domain's counts would differ.
					parted := theirs.GetOverallCode() == pb.RateLimitResponse_OVER_LIMIT && len(req.GetDescriptors()) > 1
					for j, status := range theirs.GetStatuses() {
						if parted && status.GetCode() == pb.RateLimitResponse_OK {
							status.LimitRemaining = ours.GetStatuses()[j].GetLimitRemaining()
						}
					}
					if !alike(ours, theirs) {
						t.Fatalf("%v\n ours: %v\ntheirs: %v\n%s", req, ours, theirs, opts.Files[fmt.Sprintf("ratelimit/%d.yaml", i)])
					}
					if parted {
						break
					}
				}
			}
			if verdicts[pb.RateLimitResponse_OK] < 1000 || verdicts[pb.RateLimitResponse_OVER_LIMIT] < 150 {
				t.Errorf("the verdicts were %v", verdicts)
			}
		})
	}
}

// Each of these is a difference that the manual lists.
func TestDifferencesFromEnvoyRateLimit(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: "rls: {rules: rules}", Files: map[string]string{"rules/d.yaml": `
domain: d
descriptors:
  - {key: site, rate_limit: {unit: year, requests_per_unit: 3}}
  - {key: user, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: path, value: "/a/*/b*c", rate_limit: {unit: year, requests_per_unit: 0}}
  - {key: a, descriptors: [{key: b, rate_limit: {unit: year, requests_per_unit: 1}}]}`}})
	client := pb.NewRateLimitServiceClient(dial(t, s.GRPC.Address))
	ask := func(text string) (*pb.RateLimitResponse, error) {
		req := &pb.RateLimitRequest{}
		text = regexp.MustCompile(`(\w+)=(\S+)`).ReplaceAllString(text, `entries {key: "$1" value: "$2"}`)
		rig.Must(t, prototext.Unmarshal([]byte(`domain: "d" `+strings.ReplaceAll(text, "(", "descriptors {")), req))
		return client.ShouldRateLimit(t.Context(), req)
	}
	for i, step := range []struct {
		question string
		allowed  bool
	}{
		{"( site=s } ( user=a }", true}, {"( site=s } ( user=a }", false}, {"( site=s } ( user=a }", false},
		{"( site=s } ( user=b }", true}, {"( site=s } ( user=c }", true}, {"( site=s }", false},
		{"( user=b is_negative_hits: true }", true}, {"( user=b }", true}, {"( user=b }", false},
		{"( a=x_b_y b=z }", true}, {"( a=x b=y_b_z }", true},
		{"( path=/a/1/b2c }", false}, {"( path=/a//bc }", false}, {"( path=/a/bc }", true}, {"( path=/a/1/b2cd }", true},
	} {
		if resp, err := ask(step.question); err != nil || (resp.GetOverallCode() == pb.RateLimitResponse_OK) != step.allowed {
			t.Errorf("step %d, %s: got %v, %v", i, step.question, resp, err)
		}
	}
	resp, err := ask("( o=1 limit {requests_per_unit: 1 unit: SECOND unit_multiplier {value: 100000000}} }")
	if status := resp.GetStatuses()[0]; err != nil || status.GetCurrentLimit().GetUnitMultiplier().GetValue() != 1e8 || status.GetDurationUntilReset().GetSeconds() < 2 {
		t.Errorf("got %v, %v", resp, err)
	}
	for _, question := range []string{"", "( o=1 limit {} }", strings.Repeat("( site=s } ", 257)} {
		if _, err := ask(question); grpcstatus.Code(err) != codes.InvalidArgument {
			t.Errorf("%.30s: got %v", question, err)
		}
	}
}

// The rules and Envoy's filter are the manual's.
func TestRateLimitServiceBehindEnvoy(t *testing.T) {
	t.Parallel()
	rules := strings.Replace(example(t, "limits.md", "yaml title=ratelimit/edge.yaml"), "minute", "year", 1)
	s := rig.Start(t, rig.Options{
		Config: example(t, "limits.md", "yaml rls"),
		// Kubernetes mounts each file of a ConfigMap twice.
		Files: map[string]string{"ratelimit/edge.yaml": rules, "ratelimit/..data/edge.yaml": rules},
		EditEnvoy: func(b string) string {
			if rig.UsesModule(t) { // It answers on listen.grpc too, but its bootstrap has no cluster for that.
				b = withSidecarCluster(t, b)
			}
			filter := strings.ReplaceAll("\n"+example(t, "limits.md", "yaml title=envoy"), "\n", "\n          ")
			return strings.Replace(b, "http_filters:", "http_filters:"+strings.Replace(filter, "100ms", "5s", 1), 1)
		},
	})
	for _, user := range []string{"a", "\xff\xfe"} {
		for range 3 {
			s.Get("/", "X-User: "+user).Want(200)
		}
		if r := s.Get("/", "X-User: "+user).Want(429, "Seawall-Reason: rate_limited"); r.Header.Get("Retry-After") == "" {
			t.Errorf("got %s", r)
		}
	}
	s.AwaitMetric(`seawall_rls_checks_total{domain="edge",result="over",rule="user"}`, 2)

	s.Reloading("ok", func() { s.Write("ratelimit/edge.yaml", strings.Replace(rules, ": 3", ": 5", 1)) })
	s.Get("/", "X-User: a").Want(200)
	s.Get("/", "X-User: a").Want(429)
	s.Reloading("error", func() { s.Write("ratelimit/more/new.yaml", "domain: edge") })
	out, _ := exec.Command(rig.Tool(t, "extproc"), "check", "-c", s.File).CombinedOutput()
	wantText(t, string(out), `new.yaml:1: domain: expected "edge" in one file only`)
	s.Reloading("ok", func() { rig.Must(t, os.RemoveAll(filepath.Join(s.Dir, "ratelimit/more"))) })
}
