package pipeline

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Schedule says when a pipeline starts feeds by itself.
type Schedule struct {
	Cron     string            `key:"cron" required:"true" doc:"Five cron fields, a name such as @daily, or @every and a duration."`
	Timezone string            `key:"timezone" default:"UTC" doc:"The zone whose clock cron follows."`
	Params   Map[record.Value] `key:"params" doc:"The params of each feed."`

	times cron.Schedule
	zone  *time.Location
}

const everyHour = 1<<24 - 1

// sunday finds the weekday 7, alone or as the end of a range, which the library knows only as 0.
var sunday = regexp.MustCompile(`(^|,)(?:([0-6])-)?7(,|$)`)

func (s *Schedule) settle(at At, d *Definition) {
	if s.Cron == "" {
		return
	}
	var err error
	s.zone, err = record.Zone(s.Timezone)
	at.Key("timezone").report(err)
	if s.times, err = parseCron(s.Cron); err != nil {
		at.Key("cron").failf("cron: %v", err)
	}
	if _, err := d.BindParams(s.Given()); err != nil {
		at.Key("params").failf("a scheduled feed could not start: %v", err)
	}
}

func parseCron(spec string) (cron.Schedule, error) {
	fields := strings.Fields(spec)
	switch {
	case strings.Contains(spec, "TZ="): // the library panics on some of these
		return nil, errors.New("give the zone under timezone")
	case len(fields) == 2 && fields[0] == "@every":
		every, err := record.ParseDuration(fields[1])
		if err == nil && (every < time.Second || every%time.Second != 0) {
			err = fmt.Errorf("@every takes whole seconds, from 1s, not %s", fields[1])
		}
		return cron.Every(every), err
	case len(fields) == 5:
		fields[4] = sunday.ReplaceAllStringFunc(fields[4], func(item string) string {
			if strings.Contains(item, "-") {
				return strings.Replace(item, "7", "6,0", 1)
			}
			return strings.Replace(item, "7", "0", 1)
		})
	}
	times, err := cron.ParseStandard(strings.Join(fields, " "))
	if err == nil && times.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		err = fmt.Errorf("%q names a day that never comes", spec)
	}
	return times, err
}

// Given returns the params of a scheduled feed, for BindParams.
func (s *Schedule) Given() map[string]record.Value {
	given := map[string]record.Value{}
	for _, param := range s.Params {
		if given[param.Key] = param.Value; param.Value.IsString() {
			given[param.Key] = record.Text(param.Value.Str())
		}
	}
	return given
}

// Next is the first tick after a time. A schedule that names its hours ticks once for each
// time it names, also on the days when the clocks change; any other follows real time.
func (s *Schedule) Next(after time.Time) time.Time {
	if spec, ok := s.times.(*cron.SpecSchedule); !ok || spec.Hour&everyHour == everyHour {
		return s.times.Next(after.In(s.zone)).UTC()
	}
	// The library skips a time in the spring gap and gives one in autumn twice, so it is shown a clock that never changes.
	_, offset := after.In(s.zone).Zone()
	wall := after.UTC().Add(time.Duration(offset) * time.Second)
	for {
		if wall = s.times.Next(wall); wall.IsZero() {
			return wall
		}
		if tick := firstReaching(wall, s.zone); tick.After(after) {
			return tick
		}
	}
}

// firstReaching is when the clocks of a zone first show a time, or jump past it.
func firstReaching(wall time.Time, zone *time.Location) time.Time {
	for from := wall.Add(-24 * time.Hour).In(zone); ; {
		_, offset := from.Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second)
		if instant.Before(from) {
			return from.UTC()
		}
		if _, from = from.ZoneBounds(); from.IsZero() || instant.Before(from) {
			return instant
		}
	}
}
