package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

func TestTicks(t *testing.T) {
	for _, test := range []struct{ name, cron, zone, after, want string }{
		{"a time in the spring gap", "30 2 * * *", "Europe/Paris", "2027-03-27T12:00:00Z", "03-28T03:00+02 03-29T02:30+02"},
		{"a time that comes twice", "30 2 * * *", "Europe/Paris", "2027-10-30T12:00:00Z", "10-31T02:30+02 11-01T02:30+01"},
		{"asked within the repeated hour", "30 2 * * *", "Europe/Paris", "2027-10-31T01:10:00Z", "11-01T02:30+01"},
		{"several times in the gap", "0,30 2,3 * * *", "Europe/Paris", "2027-03-27T12:00:00Z", "03-28T03:00+02 03-28T03:30+02"},
		{"real minutes in spring", "*/5 * * * *", "Europe/Paris", "2027-03-28T00:50:00Z", "03-28T01:55+01 03-28T03:00+02 03-28T03:05+02"},
		{"real minutes in autumn", "*/5 * * * *", "Europe/Paris", "2027-10-31T00:50:00Z", "10-31T02:55+02 10-31T02:00+01 10-31T02:05+01"},
		{"a day without midnight", "@daily", "America/Santiago", "2026-09-05T12:00:00Z", "09-06T01:00-03 09-07T00:00-03"},
		{"Sunday as 7", "0 9 * * 7", "UTC", "2027-01-01T00:00:00Z", "01-03T09:00+00 01-10T09:00+00"},
		{"a range up to 7", "0 9 * * 6-7", "UTC", "2027-01-01T00:00:00Z", "01-02T09:00+00 01-03T09:00+00 01-09T09:00+00"},
		{"an interval", "@every 1d", "UTC", "2027-01-01T07:15:00Z", "01-02T07:15+00 01-03T07:15+00"},
	} {
		t.Run(test.name, func(t *testing.T) {
			times, err := parseCron(test.cron)
			zone, zoneErr := record.Zone(test.zone)
			at, timeErr := time.Parse(time.RFC3339, test.after)
			if err != nil || zoneErr != nil || timeErr != nil {
				t.Fatal(err, zoneErr, timeErr)
			}
			var got []string
			for range strings.Fields(test.want) {
				at = (&Schedule{times: times, zone: zone}).Next(at)
				got = append(got, at.In(zone).Format("01-02T15:04-07"))
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("got %v, want %s", got, test.want)
			}
		})
	}
}

func TestCronThatCannotWorkIsRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"0 0 30 2 *": "never comes", "TZ=UTC": "timezone", "CRON_TZ=UTC * * * * *": "timezone",
		"@every 500ms": "whole seconds", "@every soon": "soon", "* * * * * *": "5 fields", "0 25 * * *": "25",
	} {
		if _, err := parseCron(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", spec, err, want)
		}
	}
}
