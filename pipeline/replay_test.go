package pipeline

import "testing"

// groupsTarget replaces all records, or those of a group.
type groupsTarget struct {
	Target
	Mode      string `key:"mode"`
	ReplaceBy string `key:"replace_by"`
	Adds      bool   `key:"adds"`
}

func (g *groupsTarget) Supplements() bool { return g.Adds }

func (g *groupsTarget) Replaces(func(string) bool) string {
	return map[string]string{"replace": "mode"}[g.Mode]
}

func TestTargetsThatAReplayWouldWipe(t *testing.T) {
	registry := NewRegistry(append(testRegistry.Connectors(false), DeclareTarget("groups", "", func(c *groupsTarget, _ At) (Target, error) { return c, nil }))...)
	for keys, want := range map[string]string{"": "", "mode: replace": "mode", "replace_by: id": "replace_by", "mode: replace, adds: true": ""} {
		d, err := Parse("p.yaml", complete("targets: [{groups: {"+keys+"}}]"), registry)
		if err != nil {
			t.Fatal(err)
		}
		if got := d.Targets[0].WouldWipe(); got != want {
			t.Errorf("{%s} would wipe by %q, want %q", keys, got, want)
		}
	}
}
