package places

import (
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func backUpToS3(t *testing.T, p place, address string) {
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": "http://" + address, "AWS_ACCESS_KEY_ID": keyID, "AWS_SECRET_ACCESS_KEY": secretKey,
		"AWS_SESSION_TOKEN": "", "AWS_REGION": "us-east-1",
	} {
		t.Setenv(name, value)
	}
	old, url := harness.Start(t, 1), p.url+"/backups/grid.backup"
	job := old.Submit(harness.Submission{Kind: "noop", RunAt: "2999-01-01T00:00:00Z"})
	harness.MustRun(t, "backup", url, "--url", old.Any().URL())
	if names := p.list(t, "backups"); !slices.Equal(names, []string{"grid.backup"}) {
		t.Errorf("the folder holds %q", names)
	}
	refused := func(words string, args ...string) {
		t.Helper()
		if result := harness.Run(t, args...); result.Code == 0 || !strings.Contains(result.Stderr, words) {
			t.Errorf("%v gave %+v, want a refusal with %q", args, result, words)
		}
	}
	refused("--force", "backup", url, "--url", old.Any().URL())

	c := harness.Start(t, 1)
	harness.MustRun(t, "restore", url, "--url", c.Any().URL())
	if restored := c.Job(job.ID); restored.State != "queued" {
		t.Errorf("the job is %+v", restored)
	}
	whole := p.get(t, "backups/grid.backup")
	p.put(t, "backups/grid.backup", whole[:len(whole)-1])
	refused("truncated", "backup", "--verify", url)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
	refused("$AWS_SECRET_ACCESS_KEY", "backup", "--verify", url)
}
