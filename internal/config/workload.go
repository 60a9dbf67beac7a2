package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	defaultHold     = 30 * time.Second
	longestHold     = 5 * time.Minute
	defaultMaxHeld  = 1000
	defaultSettle   = 2 * time.Second
	defaultRecovery = 30 * time.Second
	defaultLead     = 10 * time.Minute
	maxPods         = 100_000
)

// A Workload is a set of pods that an autoscaler sizes.
type Workload struct {
	Ready      *Ready `yaml:"ready"`
	PerPod     PerPod `yaml:"per_pod"`
	Activation Amount `yaml:"activation"`
	// Edge says that the pods are those of Envoy and the sidecar.
	Edge bool `yaml:"edge"`

	Hold    time.Duration `yaml:"hold"`
	MaxHeld Count         `yaml:"max_held"`
	Settle  time.Duration `yaml:"settle"`

	Guards   []*Guard      `yaml:"guards"`
	Recovery time.Duration `yaml:"recovery"`

	Schedule []*Event `yaml:"schedule"`
	Opening  Window   `yaml:"opening"`
}

// Ready says how a workload's ready pods are counted.
type Ready struct {
	Kubernetes *Service `yaml:"kubernetes"`
	URLs       []URL    `yaml:"urls"`
}

// A Service names a Kubernetes Service.
type Service struct {
	Namespace  string `yaml:"namespace"`
	Service    string `yaml:"service"`
	Kubeconfig string `yaml:"kubeconfig"`
}

// PerPod is what one pod can take.
type PerPod struct {
	Visitors Count  `yaml:"visitors"`
	RPS      Amount `yaml:"rps"`
}

// A Guard slows admission while a Prometheus query is high.
type Guard struct {
	Name         string      `yaml:"name"`
	Prometheus   URL         `yaml:"prometheus"`
	TokenFile    string      `yaml:"token_file"`
	Username     string      `yaml:"username"`
	PasswordFile string      `yaml:"password_file"`
	Query        string      `yaml:"query"`
	Slow         Amount      `yaml:"slow"`
	Max          Amount      `yaml:"max"`
	WhenUnknown  WhenUnknown `yaml:"when_unknown"`

	Token    string // from TokenFile
	Password string // from PasswordFile
}

// WhenUnknown says what a guard does while it cannot be read.
type WhenUnknown string

// Stop is the stricter choice. The default is slow.
const Stop WhenUnknown = "stop"

func (w *WhenUnknown) parse(text string) error {
	*w = WhenUnknown(strings.ToLower(text))
	if *w != "slow" && *w != Stop {
		return errors.New("slow or stop")
	}
	return nil
}

// A Window asks for Pods from Lead before some moment until For after it.
type Window struct {
	Lead time.Duration `yaml:"lead"`
	For  time.Duration `yaml:"for"`
	Pods Count         `yaml:"pods"`
}

// An Event is a Window around a moment of its own.
type Event struct {
	At time.Time `yaml:"at"`
	Window
}

// An Amount is a number that is not negative, and need not be whole.
type Amount float64

func (a *Amount) parse(text string) error {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) || n > 1e18 {
		return errors.New("a plain number that is not negative, such as 200 or 0.8")
	}
	*a = Amount(n)
	return nil
}

func (l *loader) checkWorkload(name string, w *Workload) {
	key := join("workloads", name)
	l.checkName(key, name)
	l.require(w.PerPod.Visitors <= 1_000_000_000, key+".per_pod.visitors", "expected at most 1000000000")
	l.require(w.PerPod.RPS >= 0.01 || !l.given(key+".per_pod.rps"), key+".per_pod.rps", "expected at least 0.01")
	l.checkReady(key+".ready", w.Ready)
	l.checkHold(key, w)
	for i, g := range w.Guards {
		g.Name = cmp.Or(g.Name, fmt.Sprintf("guard-%d", i+1))
		l.checkGuard(index(key+".guards", i), g)
		l.require(!slices.ContainsFunc(w.Guards[:i], func(other *Guard) bool { return other.Name == g.Name }),
			index(key+".guards", i)+".name", "expected a name of its own")
	}
	l.require(!w.Edge || len(w.Guards) == 0, key+".guards", "expected no guards on the edge, which bounds no room")
	l.defaultDuration(key+".recovery", &w.Recovery, defaultRecovery)

	for i, e := range w.Schedule {
		event := index(key+".schedule", i)
		l.require(l.given(event+".at"), event+".at", "missing; expected a time such as 2027-01-10T10:00:00+09:00")
		l.require(l.given(event+".for"), event+".for",
			"missing; expected how long the pods are to stay after that time, such as 2h")
		l.require(l.given(event+".pods"), event+".pods", "missing; expected a number of pods")
		l.checkWindow(event, &e.Window)
	}
	l.checkWindow(key+".opening", &w.Opening)
}

func (l *loader) checkReady(key string, r *Ready) {
	if r == nil {
		return
	}
	l.require((r.Kubernetes == nil) != (len(r.URLs) == 0), key, "expected either kubernetes or urls")
	for i, u := range r.URLs {
		l.require(!slices.Contains(r.URLs[:i], u), index(key+".urls", i), "expected each URL once, since each counts as a pod")
	}
	if s := r.Kubernetes; s != nil {
		l.require(validation.IsDNS1123Label(s.Service) == nil, key+".kubernetes.service",
			"expected a Service's name, such as shop, without its namespace or port")
		l.require(s.Namespace == "" || validation.IsDNS1123Label(s.Namespace) == nil, key+".kubernetes.namespace",
			"expected a namespace's name, in lower case")
		if s.Kubeconfig != "" {
			s.Kubeconfig = l.resolvePath(s.Kubeconfig)
		}
	}
}

func (l *loader) checkHold(key string, w *Workload) {
	if w.Ready == nil || w.Edge {
		for _, setting := range []string{"hold", "max_held", "settle"} {
			l.require(!l.given(join(key, setting)), join(key, setting),
				"expected ready beside it, on a workload that is not the edge")
		}
		return
	}
	if !l.given(key + ".hold") {
		w.Hold = defaultHold
	}
	if !l.given(key + ".settle") {
		w.Settle = defaultSettle
	}
	w.MaxHeld = cmp.Or(w.MaxHeld, defaultMaxHeld)
	l.require(w.Hold <= longestHold, key+".hold", "expected at most 5m")
	l.require(w.Settle <= 30*time.Second, key+".settle", "expected at most 30s")
	l.require(w.MaxHeld <= 1_000_000, key+".max_held", "expected at most 1000000")
}

func (l *loader) checkGuard(key string, g *Guard) {
	l.checkName(key+".name", g.Name)
	l.require(l.given(key+".prometheus"), key+".prometheus", "missing; expected a URL such as http://prometheus:9090")
	l.require(l.given(key+".query"), key+".query", "missing; expected a query in PromQL")
	l.require(g.Max > 0, key+".max", "expected the value, above 0, at which admission stops")
	if !l.given(key + ".slow") {
		g.Slow = g.Max * 3 / 4
	}
	l.require(g.Slow <= g.Max || g.Max == 0, key+".slow", "expected at most max")
	g.Token = l.readSecret(key+".token_file", g.TokenFile)
	g.Password = l.readSecret(key+".password_file", g.PasswordFile)
	l.require((g.Username == "") == (g.PasswordFile == ""), key, "expected both username and password_file, or neither")
	l.require(g.TokenFile == "" || g.PasswordFile == "", key, "expected token_file or password_file, and not both")
}

func (l *loader) checkWindow(key string, w *Window) {
	if !l.given(key + ".lead") {
		w.Lead = defaultLead
	}
	l.defaultDuration(key+".for", &w.For, defaultLead)
	l.require(w.Pods <= maxPods, key+".pods", "expected at most %d", maxPods)
}

// checkWorkloadName checks a room's or a route's reference to a workload.
func (l *loader) checkWorkloadName(key, name string) *Workload {
	w := l.Workloads[name]
	l.require(name == "" || w != nil, key,
		"expected a name from workloads (%s), but found %q", choicesIn(l, "workloads", l.Workloads), name)
	l.require(w == nil || !w.Edge, key, "expected a workload other than the edge, which counts every room and route by itself")
	return w
}

// MostHeld returns how many requests may wait for pods at one time.
func (f *File) MostHeld() (most int64) {
	for _, w := range f.Workloads {
		if w.Hold > 0 {
			most += int64(w.MaxHeld)
		}
	}
	return most
}
