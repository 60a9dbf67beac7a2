package room

import (
	"maps"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func withMessage(mode Mode, message string) func(*Settings) {
	return func(s *Settings) {
		s.Mode, s.Message, s.Translations = mode, message, NewTranslations(map[string]string{"de": message + " (de)"})
	}
}

func toMode(mode Mode) func(*Settings) { return func(s *Settings) { s.Mode = mode } }

func TestAMessageEndsWithItsMode(t *testing.T) {
	reword := func(s *Settings) { s.Message, s.Translations = "Later", Translations{} }
	nextSale := func(s *Settings) { s.OpensAt = opening }
	reset := func(s *Settings) { s.endSale(false, opening.Add(-time.Hour)) }
	type changes = []func(*Settings)
	for name, c := range map[string]struct {
		changes changes
		want    string
	}{
		"resume":                   {changes{withMessage(Paused, "Soon"), toMode(Running)}, ""},
		"close":                    {changes{withMessage(Paused, "Soon"), toMode(SoldOut)}, ""},
		"off":                      {changes{withMessage(Paused, "Soon"), toMode(Off)}, ""},
		"observe":                  {changes{withMessage(Draining, "Soon"), toMode(Observing)}, ""},
		"clear mode":               {changes{withMessage(Paused, "Soon"), toMode("")}, ""},
		"a second pause":           {changes{withMessage(Paused, "Soon"), toMode(Running), toMode(Paused)}, ""},
		"set in a pause, resume":   {changes{toMode(Paused), reword, toMode(Running)}, ""},
		"set, close":               {changes{reword, toMode(SoldOut)}, ""},
		"reset before an opening":  {changes{withMessage(SoldOut, "Sold out"), nextSale, reset}, ""},
		"reset in a pause":         {changes{withMessage(Paused, "Soon"), reset}, "Soon"},
		"reset of a running room":  {changes{withMessage(Running, "Soon"), nextSale, reset}, "Soon"},
		"a repeated pause":         {changes{withMessage(Paused, "Soon"), toMode(Paused)}, "Soon"},
		"resume of a running room": {changes{reword, toMode(Running)}, "Later"},
		"another setting":          {changes{withMessage(Paused, "Soon"), nextSale}, "Soon"},
		"the same words again":     {changes{withMessage(Paused, "Soon"), withMessage(SoldOut, "Soon")}, "Soon"},
	} {
		var s steering
		for _, change := range c.changes {
			s = s.apply(change, Running, 1)
		}
		if s.Message != c.want || s.Message == "" && s.Translations != (Translations{}) {
			t.Errorf("%s leaves %+v, want the message %q", name, s.Settings, c.want)
		}
	}
}

func TestEveryReplicaAnswersWithTheTranslations(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		f.join(1, Admitted)
		waiter := f.join(1, Waiting)[0]
		allocations := func() float64 {
			visit := Visit{Tickets: []string{waiter.ticket}}
			return testing.AllocsPerRun(200, func() { _, _ = f.lines[0].TryPoll(visit) })
		}
		without := allocations()
		f.steer(withMessage(Paused, "Soon"))
		f.lines = append(f.lines, f.newReplica())
		for range f.lines {
			if a := waiter.is(Waiting); a.Message != "Soon" || !maps.Equal(a.Translations, map[string]string{"de": "Soon (de)"}) {
				f.Errorf("a paused answer is %+v", a.Answer)
			}
		}
		// The race detector empties pools at random, which can add one.
		if with := allocations(); with > without+1 {
			f.Errorf("a poll allocates %v times with translations, and %v without", with, without)
		}
		f.steer(toMode(Running))
		for range f.lines {
			if a := waiter.is(Waiting); a.Message != "" || a.Translations != nil {
				f.Errorf("after the pause, an answer is %+v", a.Answer)
			}
		}
	})
}

func TestALostMessageDoesNotReturnUnderAnotherMode(t *testing.T) {
	for name, change := range map[string]func(*fleet){
		"resume":     func(f *fleet) { f.steer(toMode(Running)) },
		"close":      func(f *fleet) { f.steer(toMode(SoldOut)) },
		"clear mode": func(f *fleet) { f.steer(toMode("")) },
		"nothing":    nil,
	} {
		t.Run(name, func(t *testing.T) {
			onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
				links, knowing := f.linkReplicas(1), f.lines[0]
				f.steer(withMessage(Paused, "Soon"))
				before := knowing.Status().Overrides
				links[0].cut.Store(true)
				f.lose()
				f.lines = []*Line{f.newReplica()}
				f.steer(func(s *Settings) { s.Rate = 3 })
				if change != nil {
					change(f)
					before.DropMessage()
				}
				links[0].cut.Store(false)
				f.after(3 * time.Second)
				for _, line := range []*Line{knowing, f.lines[0], f.newReplica()} {
					if got := line.Status().Overrides; got.Message != before.Message || got.Translations != before.Translations || got.Rate != 3 {
						f.Errorf("the settings are %+v", got)
					}
				}
			})
		})
	}
}

func TestSettingsOfVersion1Open(t *testing.T) {
	s := parseSteering(`{"mode":"paused","capacity":7,"message":"Soon"}`, 5)
	if s.Settings != (Settings{Mode: Paused, Capacity: 7, Message: "Soon"}) {
		t.Fatalf("the settings are %+v", s.Settings)
	}
	text, err := s.apply(toMode(Running), Running, 6).encode()
	rig.Must(t, err)
	if got := parseSteering(text, 6).merge(s); got.Settings != (Settings{Mode: Running, Capacity: 7}) {
		t.Errorf("after a resume, the settings are %+v", got.Settings)
	}
}
