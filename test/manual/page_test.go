// Package manual tests the README and the pages under docs/. It finds their code
// blocks, commands and links by itself, and fails on a block that it cannot check.
//
// A page's shell blocks are run in order, in a folder with the examples and on a
// network of their own. testdata/PAGE.sh, if there is one, supplies what the page
// takes for granted, calls `page`, and checks the outcome.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/gridnode/gridnode/test/harness"
)

const root = "../.."

type page struct {
	// path is relative to the root.
	path                 string
	blocks, spans, links []excerpt
	anchors              map[string]bool
}

// excerpt is a code block, a piece of inline code or the destination of a link.
type excerpt struct {
	path           string
	line           int
	language, text string
}

func (e excerpt) place() string { return fmt.Sprintf("%s:%d", e.path, e.line) }

func readPages(t *testing.T) (pages []page) {
	t.Helper()
	for _, pattern := range []string{"README.md", "examples/*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("found no %s: %v", pattern, err)
		}
		for _, path := range paths {
			source, err := os.ReadFile(path)
			harness.Must(t, err)
			pages = append(pages, parsePage(strings.TrimPrefix(path, root+"/"), string(source)))
		}
	}
	return pages
}

func parsePage(path, source string) page {
	p := page{path: path, anchors: map[string]bool{}}
	raw := []byte(source)
	at := func(node ast.Node, language, content string) excerpt {
		for node.Type() != ast.TypeBlock || node.Lines().Len() == 0 {
			if node = node.Parent(); node == nil {
				return excerpt{path, 0, language, content}
			}
		}
		return excerpt{path, 1 + strings.Count(source[:node.Lines().At(0).Start], "\n"), language, content}
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(raw))
	visit(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, at(node, string(node.Language(raw)), string(node.Lines().Value(raw))))
		case *ast.CodeBlock:
			p.blocks = append(p.blocks, at(node, "", string(node.Lines().Value(raw))))
		case *ast.CodeSpan:
			p.spans = append(p.spans, at(node, "", plainText(node, raw)))
		case *ast.Link:
			p.links = append(p.links, at(node, "", string(node.Destination)))
		case *ast.Image:
			p.links = append(p.links, at(node, "", string(node.Destination)))
		case *ast.Heading:
			p.addAnchor(plainText(node, raw))
		}
	})
	return p
}

func visit(top ast.Node, each func(ast.Node)) {
	each(top)
	for child := top.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, each)
	}
}

func plainText(top ast.Node, source []byte) string {
	var plain strings.Builder
	visit(top, func(node ast.Node) {
		if piece, ok := node.(*ast.Text); ok {
			plain.Write(piece.Value(source))
		}
	})
	return strings.ReplaceAll(plain.String(), "\n", " ")
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor names a heading as GitHub does.
func (p page) addAnchor(heading string) {
	name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := name
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprint(name, "-", n)
	}
	p.anchors[anchor] = true
}

func (p page) blocksIn(language string) (blocks []excerpt) {
	for _, block := range p.blocks {
		if block.language == language {
			blocks = append(blocks, block)
		}
	}
	return blocks
}
