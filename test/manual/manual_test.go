package manual

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(sinkVariable); address != "" {
		serveSink(address)
	}
	defer harness.RemovePrograms()
	m.Run()
}

// checker has the parts of the product that a page is held against.
type checker struct {
	t        *testing.T
	pages    []page
	commands *commandTree
	node     *node
}

func newChecker(t *testing.T) checker {
	return checker{t, readPages(t), readCommands(t), startNode(t)}
}

func (c checker) check(p page) error {
	var faults []error
	each := func(excerpts []excerpt, check func(excerpt) error) {
		for _, e := range excerpts {
			if err := check(e); err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", e.place(), err))
			}
		}
	}
	each(p.blocks, func(block excerpt) error { return c.checkBlock(p, block) })
	each(p.spans, func(span excerpt) error { return c.commands.checkMention(span.text) })
	each(p.links, c.checkLink)
	return errors.Join(append(faults, compile(c.t, p.blocksIn("go")))...)
}

func (c checker) checkBlock(p page, block excerpt) error {
	switch block.language {
	case "sh":
		return c.commands.checkScript(block.text)
	case "yaml":
		if p.path == "docs/monitoring.md" && block == p.blocksIn("yaml")[0] {
			return nil // Prometheus's own, which test/monitoring gives to promtool.
		}
		return checkYAML(c.t, block.text)
	case "json":
		return c.node.checkJSON(block.text)
	case "sql":
		return c.node.runSQL(block.text)
	case "go":
		return nil // Those of a page are compiled together.
	case "text":
		if strings.ContainsAny(block.text, "→└") {
			return nil // a diagram
		}
	}
	return errors.New("nothing checks this block: mark it as sh, yaml, json, sql or go, or as text if it is a diagram")
}

func (c checker) checkLink(link excerpt) error {
	if strings.Contains(link.text, "://") {
		return nil
	}
	file, anchor, _ := strings.Cut(link.text, "#")
	target := link.path
	if file != "" {
		target = path.Join(path.Dir(link.path), file)
	}
	if _, err := os.Stat(filepath.Join(root, target)); err != nil {
		return fmt.Errorf("the link %s leads nowhere", link.text)
	}
	if anchor != "" && !slices.ContainsFunc(c.pages, func(p page) bool { return p.path == target && p.anchors[anchor] }) {
		return fmt.Errorf("%s has no heading #%s", target, anchor)
	}
	return nil
}

func TestPagesAgreeWithTheProduct(t *testing.T) {
	t.Parallel()
	c := newChecker(t)
	for _, p := range c.pages {
		if err := c.check(p); err != nil {
			t.Error(err)
		}
		if p.path != "README.md" && !slices.ContainsFunc(c.pages[0].links, func(link excerpt) bool { return link.text == p.path }) {
			t.Errorf("the README does not link to %s", p.path)
		}
	}

	for markdown, want := range map[string]string{
		fenced("", "gridnode status"):                             "nothing checks",
		fenced("toml", "a = 1"):                                   "nothing checks",
		fenced("text", "gridnode status"):                         "nothing checks",
		"    gridnode status":                                     "nothing checks",
		fenced("sh", "gridnode status '"):                         "quote",
		fenced("sh", "kubectl exec n1 -- gridnode statsu"):        "no command statsu",
		fenced("sh", "kubectl apply -k deploy/nomad"):             "deploy/nomad",
		fenced("sh", "make bench tset"):                           "no target tset",
		fenced("yaml", "steps: [{filter: lowr(a) == 1}]"):         "lowr",
		fenced("yaml", "records: $.a\nrecords: $.b\npagenate: 1"): "pagenate",
		fenced("yaml", "workers: many"):                           "whole number",
		fenced("json", `{"kind": "noop", "max_attempts": "5"}`):   "no schema",
		fenced("sql", "DELETE FROM orders WHERE ident = ?1"):      "ident",
		fenced("go", "client.Dial()"):                             "docs/cli.md:2",
		"`A=b gridnode run FILE --wait`":                          "no flag --wait",
		"`gridnode watermark move NAME`":                          "no command move",
		"`stop --every`":                                          "no flag --every",
		"| a |\n| - |\n| `--data-folder` |":                       "--data-folder",
		"`GRIDNODE_DATA_FOLDER`":                                  "GRIDNODE_DATA_FOLDER",
		"[a](absent.md)":                                          "leads nowhere",
		"[a](api.md#absent)":                                      "no heading",
	} {
		if err := c.check(parsePage("docs/cli.md", markdown)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a page with\n%s\ngives %v, want a fault with %q", markdown, err, want)
		}
	}
}

func fenced(language, text string) string { return "```" + language + "\n" + text + "\n```\n" }
