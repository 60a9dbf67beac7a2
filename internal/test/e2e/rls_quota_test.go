package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/test/rig"
)

// rlsQuestion returns a call with a descriptor of that many hits for each "key=value".
func rlsQuestion(domain string, hits uint64, entries ...string) *pb.RateLimitRequest {
	req := &pb.RateLimitRequest{Domain: domain}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		req.Descriptors = append(req.Descriptors, &common.RateLimitDescriptor{
			Entries: []*common.RateLimitDescriptor_Entry{{Key: key, Value: value}}, HitsAddend: wrapperspb.UInt64(hits),
		})
	}
	return req
}

func rlsAnswer(t *testing.T, service pb.RateLimitServiceClient, req *pb.RateLimitRequest) *pb.RateLimitResponse {
	t.Helper()
	resp, err := service.ShouldRateLimit(t.Context(), req)
	rig.Must(t, err)
	return resp
}

// Envoy checks with no hits, and charges the cost once it has the response. Three replicas must
// let through just the requests that one envoyproxy/ratelimit does.
func TestQuotaChargedAfterTheResponseHoldsAcrossTheFleet(t *testing.T) {
	t.Parallel()
	replicas := startFleet(t, 3, patientRedis(rig.StartRedis(t), "timeout: 1s"), rig.Options{
		Config: "rls: {rules: ratelimit}\n", Files: map[string]string{"ratelimit/d.yaml": `
domain: d
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 100}}
  - {key: team, rate_limit: {unit: year, requests_per_unit: 500}}`},
	})
	peer := startPeer(t, replicas[0])
	var fleet []pb.RateLimitServiceClient
	for _, s := range replicas {
		fleet = append(fleet, pb.NewRateLimitServiceClient(dial(t, s.GRPC.Address)))
	}
	random, served, differed := rand.New(rand.NewPCG(4, 17)), map[bool]int{}, 0
	for step := range 600 {
		team := step / 30
		entries := []string{fmt.Sprint("user=", team, "-", random.IntN(6)), fmt.Sprint("team=", team)}
		replica, check := pick(random, fleet...), rlsQuestion("d", 0, entries...)
		ours, theirs := rlsAnswer(t, replica, check).GetOverallCode(), rlsAnswer(t, peer, check).GetOverallCode()
		if ours != theirs {
			differed++
		}
		served[theirs == pb.RateLimitResponse_OK]++
		if theirs == pb.RateLimitResponse_OK {
			cost := rlsQuestion("d", pick[uint64](random, 1, 20, 60, 150), entries...)
			rlsAnswer(t, replica, cost)
			rlsAnswer(t, peer, cost)
		}
	}
	if differed > 0 || served[true] < 100 || served[false] < 100 {
		t.Errorf("%d checks went another way than the peer's, whose verdicts were %v", differed, served)
	}
}

// Each of these is a file that envoyproxy/ratelimit loads. LIMIT stands for one of 2 a year.
var oddRuleFiles = []string{
	"descriptors: [{key: a, quota_mode: true, LIMIT}]",
	"descriptors: [{key: a, quota_mode: yes, shadow_mode: on, LIMIT}]",
	"descriptors: [{key: a, rate_limit: {unit: year, requests_per_unit: 2, shadow_mode: true}}]",
	"name: top\ndescriptors: [{key: a, unlimited: true, unit: day, domain: other, LIMIT}]",
	"descriptors: [{key: a, LIMIT}]\n---\ndomain: second\nnonsense: 1",
	"descriptors: [{key: b, LIMIT}]\ndescriptors: [{key: a, LIMIT}]",
	"descriptors: [{key: b, key: a, LIMIT, rate_limit: {requests_per_unit: 1}}]",
	"descriptors: [&b {key: b, value: x, LIMIT}, {key: a, value: x7, <<: {value: xy, LIMIT}}, {<<: *b, key: a}]",
	"name: &limit {unit: year, requests_per_unit: 1}\ndescriptors: [{key: a, rate_limit: *limit}]",
	"descriptors: [{key: a, rate_limit: {unlimited: y, unit: unknown}}, {key: b, rate_limit: {unlimited: true, unit: fortnight}}]",
	"descriptors: [{key: a, shadow_mode: n, rate_limit: {unit: YeaR, requests_per_unit: 0b10}}, {key: b, rate_limit: {unit: year}}]",
	"descriptors: [{key: a, value: 010, LIMIT}, {key: b, value: no, LIMIT}, {key: a, value: ~, rate_limit: ~, descriptors: ~}]",
	"descriptors: [{key: 'a*', LIMIT}]",
	"descriptors: [{key: '*', share_threshold: true, LIMIT}]",
	"descriptors: [{key: 'a_x*', share_threshold: true, LIMIT}, {key: 'a*b', LIMIT}]",
	"descriptors: [{key: a_x, LIMIT}, {key: b_, LIMIT}]",
	"descriptors: [{key: a, value: x, LIMIT}, {key: a_x, value: y, rate_limit: {unlimited: true}}]",
	"descriptors: [{key: a, value: 'x_*', LIMIT}]",
	"descriptors: [{key: !!binary YQ==, LIMIT}]",
	"descriptors:",
}

func TestEveryRuleFileOfEnvoyRateLimitMeansTheSame(t *testing.T) {
	t.Parallel()
	opts := rig.Options{Config: "rls: {rules: ratelimit, headers: true}\n", Files: map[string]string{}}
	for i, text := range oddRuleFiles {
		text = strings.ReplaceAll(text, "LIMIT", "rate_limit: {unit: year, requests_per_unit: 2}")
		opts.Files[fmt.Sprintf("ratelimit/%d.yaml", i)] = fmt.Sprintf("domain: d%d\n%s\n", i, text)
	}
	s := rig.Start(t, opts)
	seawall, peer := pb.NewRateLimitServiceClient(dial(t, s.GRPC.Address)), startPeer(t, s)
	for i, text := range oddRuleFiles {
		matched := false
		for _, entry := range []string{"a=x", "a=xy", "a=x7", "a=010", "a=8", "a=", "b=x", "b=no", "b=", "ab=x", "a*b=x", "a_x=y", "a_x=z", "a=x_w"} {
			for range 3 {
				req := rlsQuestion(fmt.Sprint("d", i), 1, entry)
				ours, theirs := rlsAnswer(t, seawall, req), rlsAnswer(t, peer, req)
				matched = matched || theirs.GetStatuses()[0].GetLimitRemaining() > 0 || theirs.GetStatuses()[0].GetCurrentLimit() != nil
				if !alike(ours, theirs) {
					t.Errorf("%s\n%s\n ours: %v\ntheirs: %v", text, entry, ours, theirs)
				}
			}
		}
		if !matched && text != "descriptors:" {
			t.Errorf("the peer matched nothing in %s", text)
		}
	}
	wantText(t, s.Sidecar.Output(), "2.yaml:2: descriptors[0].rate_limit.shadow_mode: ignored in this place", "4.yaml:3: only the first document",
		"0.yaml:2: descriptors[0].quota_mode: this rule counts and never refuses")
}

// The peer is too old to know metadata, and so cannot check this.
func TestQuotasOfALaterBuildRefuseOnceAllAreOver(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: "rls: {rules: rules}", Files: map[string]string{"rules/d.yaml": `
domain: d
descriptors:
  - {key: service, value: small, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 1}, metadata: {name: small, weights: [1.5]}}
  - {key: service, value: large, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 2}}
  - {key: user, rate_limit: {unit: year, requests_per_unit: 9}}`}})
	client := pb.NewRateLimitServiceClient(dial(t, s.GRPC.Address))
	for _, want := range []string{"OK: OK OK OK", "OK: OVER_LIMIT OK OK", "OVER_LIMIT: OVER_LIMIT OVER_LIMIT OK"} {
		resp := rlsAnswer(t, client, rlsQuestion("d", 1, "service=small", "service=large", "user=a"))
		got := resp.GetOverallCode().String() + ":"
		for _, status := range resp.GetStatuses() {
			got += " " + status.GetCode().String()
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	s.AwaitMetric(`seawall_rls_checks_total{domain="d",result="over",rule="service_large"}`, 1)
}
