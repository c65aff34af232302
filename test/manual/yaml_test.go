package manual

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/test/harness"
)

// frames are the places in a pipeline that a fragment may be cut from.
var frames = []struct{ name, above, indent string }{
	{"a pipeline", "", ""},
	{"an http source", "source:\n  http:\n    url: https://shop.example\n", "    "},
	{"an incremental sql source", "incremental: {field: updated_at}\nsource:\n  sql:\n    url: sqlite:shop.db\n", "    "},
}

// omitted are the keys that complete a fragment.
var omitted = []string{
	"name: fragment",
	"params: {region: {default: eu}, country: {default: FR}}",
	"source: {file: {path: in.csv}}",
	`targets: [{file: {path: "${feed.id}.jsonl"}}]`,
}

var topKey = regexp.MustCompile(`(?m)^[\w-]+:`)

func checkYAML(t *testing.T, block string) error {
	var faults []error
	for _, text := range alternatives(block) {
		faults = append(faults, checkFragment(t, text))
	}
	return errors.Join(faults...)
}

// alternatives splits a block wherever its first key comes again.
func alternatives(block string) (texts []string) {
	key := topKey.FindString(block)
	for line := range strings.Lines(block) {
		if len(texts) == 0 || strings.HasPrefix(line, key) {
			texts = append(texts, "")
		}
		texts[len(texts)-1] += line
	}
	return texts
}

func checkFragment(t *testing.T, fragment string) error {
	var refusals []error
	for _, frame := range frames {
		text := frame.above
		for line := range strings.Lines(fragment) {
			text += frame.indent + line
		}
		given := topKey.FindAllString(text, -1)
		for _, line := range omitted {
			if !slices.Contains(given, topKey.FindString(line)) {
				text += line + "\n"
			}
		}
		_, err := gridnode.ParsePipeline("block", []byte(text))
		if err == nil {
			return nil
		}
		refusals = append(refusals, fmt.Errorf("as %s: %w", frame.name, err))
	}
	if err := loadSettings(t, fragment); err != nil {
		return errors.Join(append(refusals, fmt.Errorf("as settings: %w", err))...)
	}
	return nil
}

func loadSettings(t *testing.T, text string) error {
	path := filepath.Join(t.TempDir(), "block")
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	settings, flags := config.Default(), pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.Flags(flags)
	args := []string{"--config", path}
	for _, secret := range []string{"token", "cluster-key"} {
		if !strings.Contains(text, secret+"-file:") {
			args = append(args, "--"+secret, secret+"-0123456789abcdefghij")
		}
	}
	harness.Must(t, flags.Parse(args))
	return settings.Load(flags)
}
