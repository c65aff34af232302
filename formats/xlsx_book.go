package formats

import (
	"bytes"
	stdxml "encoding/xml"
	"errors"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/klauspost/compress/zip"
	"github.com/tdewolff/parse/v2/xml"

	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// maxSharedText bounds a workbook's table of texts, which cells refer to in any order and so is held in memory.
	maxSharedText = 1 << 30
	// maxListing bounds the parts that list a workbook's sheets and styles.
	maxListing = 64 << 20
)

// book is what the cells of an xlsx file refer to.
//
// excelize is not used to read: it holds the whole archive in memory, and its row stream gives a
// cell either as displayed, which rounds, or raw, with no sign that it is a date.
type book struct {
	in     *watched
	parts  map[string]*zip.File // by lower-case name
	sheets []sheet
	styles []style
	is1904 bool

	text []byte   // the shared texts, end to end
	ends []uint32 // of each
}

type sheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

func openBook(in *watched) (*book, error) {
	archive, err := zip.NewReader(in, in.Size())
	if err != nil {
		return nil, firstOf(in.failed, errorAt(0, "the file is not an xlsx workbook, or is truncated; one that has a password or is in the older xls format must be saved as plain xlsx"))
	}
	b := &book{in: in, parts: map[string]*zip.File{}}
	var size uint64
	for _, file := range archive.File {
		b.parts[strings.ToLower(strings.ReplaceAll(file.Name, `\`, "/"))] = file
		size += min(file.UncompressedSize64, 1<<40) // the archive's reader holds a part to this
	}
	if size > uint64(expansionGrace+MaxExpansion*in.Size()) {
		return nil, errExpansion
	}
	_, root, err := b.links("")
	if err != nil {
		return nil, err
	}
	var workbook struct {
		Properties struct {
			Is1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheet `xml:"sheets>sheet"`
	}
	if err := b.decode(root["officeDocument"], &workbook); err != nil {
		return nil, err
	}
	worksheets, byType, err := b.links(root["officeDocument"])
	if err != nil {
		return nil, err
	}
	b.is1904 = workbook.Properties.Is1904
	for _, s := range workbook.Sheets {
		if s.part = worksheets[s.ID]; s.part != "" {
			b.sheets = append(b.sheets, s)
		}
	}
	if part := byType["styles"]; part != "" {
		err = b.readStyles(part)
	}
	if part := byType["sharedStrings"]; err == nil && b.parts[part] != nil {
		err = b.readSharedText(part)
	}
	return b, err
}

// links returns the parts that a part refers to: worksheets by id, and all by type.
func (b *book) links(from string) (worksheets, byType map[string]string, err error) {
	var list struct {
		Links []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	dir, base := path.Split(from)
	err = b.decode(dir+"_rels/"+base+".rels", &list)
	worksheets, byType = map[string]string{}, map[string]string{}
	for _, link := range list.Links {
		target, absolute := strings.CutPrefix(strings.ToLower(link.Target), "/")
		if !absolute {
			target = path.Join(dir, target)
		}
		if byType[path.Base(link.Type)] = target; path.Base(link.Type) == "worksheet" {
			worksheets[link.ID] = target
		}
	}
	return worksheets, byType, err
}

func (b *book) open(part string) (*window, error) {
	file := b.parts[part]
	if file == nil {
		return nil, errorf(0, "the file is not an xlsx workbook: its archive has no part %q", part)
	}
	return openText(&unpacked{kind: "xlsx", packed: b.in, open: func() (io.Reader, error) { return file.Open() }}, nil, Position{})
}

func (b *book) decode(part string, into any) error {
	w, err := b.open(part)
	if err != nil {
		return err
	}
	decoder := stdxml.NewDecoder(io.MultiReader(bytes.NewReader(w.text), io.LimitReader(w.source, maxListing)))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if err := decoder.Decode(into); err != nil {
		return b.in.explain("xlsx", err)
	}
	return nil
}

var prefixOfRoot = regexp.MustCompile(`<([\w.-]+:)?(?:worksheet|sst)[\s>/]`)

// startOf returns how the elements with a name begin in the part that w is at the start of.
func startOf(w *window, name string) ([]byte, error) {
	if err := w.fill(4 << 10); err != nil {
		return nil, err
	}
	match := prefixOfRoot.FindSubmatch(w.text)
	if match == nil {
		return nil, errorAt(0, "the file is damaged: a part of the workbook is not what its name says")
	}
	return []byte("<" + string(match[1]) + name), nil
}

// beforeLast is the boundary finder of a list of elements: all before the last to start are whole.
func beforeLast(start []byte) boundary {
	return func(text []byte, ended bool) (int, error) {
		if ended {
			return len(text), nil
		}
		end := max(bytes.LastIndex(text, start), 0)
		// Searching forwards for the rarest of its bytes is many times faster than searching backwards.
		for rest := text[:end]; ; {
			var found bool
			if _, rest, found = bytes.Cut(rest, []byte("![CDATA[")); !found {
				return end, nil
			}
			if _, rest, found = bytes.Cut(rest, []byte("]]>")); !found {
				return 0, nil
			}
		}
	}
}

func (b *book) readSharedText(part string) error {
	w, err := b.open(part)
	if err != nil {
		return err
	}
	start, err := startOf(w, "si")
	for err == nil {
		var n int
		if n, err = w.records(256<<10, beforeLast(start)); n == 0 {
			break
		}
		if err = checkText(w.text[:n], 0, nil); err == nil {
			err = b.addSharedText(newMarkup(w.take(n)))
		}
	}
	return err
}

func (b *book) addSharedText(m markup) error {
	for {
		kind, _ := m.Next()
		if kind == xml.ErrorToken {
			return m.stopped()
		}
		if kind != xml.StartTagToken || string(m.name()) != "si" {
			continue
		}
		text, _, err := contentOf(m, "si", true)
		if err != nil {
			return &Error{Cause: err}
		}
		b.text = append(b.text, unescapeCodes(text)...)
		if b.ends = append(b.ends, uint32(len(b.text))); len(b.text)+4*len(b.ends) > maxSharedText {
			return errorf(0, "the workbook's texts come to more than the limit of %d MiB", maxSharedText>>20)
		}
	}
}

func (b *book) sharedText(index []byte) (string, error) {
	i, err := strconv.Atoi(record.View(index))
	if err != nil || i < 0 || i >= len(b.ends) {
		return "", errors.New("the file is damaged: a cell refers to a text that the workbook does not have")
	}
	if i == 0 {
		return record.View(b.text[:b.ends[0]]), nil
	}
	return record.View(b.text[b.ends[i-1]:b.ends[i]]), nil
}

// contentOf reads to the end of a cell or a shared text whose start tag is being read. It returns
// the value, or the text without its pronunciation guide, and whether there is a formula with no result.
func contentOf(m markup, element string, mayBeEmpty bool) (content []byte, uncalculated bool, err error) {
	var wanted, guide, formula, result bool
	for depth := 1; depth > 0 && err == nil; {
		switch kind, _ := m.Next(); kind {
		case xml.ErrorToken:
			return nil, false, errors.New("the file is damaged: a <" + element + "> does not end")
		case xml.StartTagToken:
			name := m.name()
			depth++
			result = result || mayBeEmpty && string(name) == "v"
			wanted = string(name) == "v" || string(name) == "t" && !guide
			guide, formula = guide || string(name) == "rPh", formula || string(name) == "f"
		case xml.EndTagToken, xml.StartTagCloseVoidToken:
			depth--
			wanted, guide = false, guide && string(m.name()) != "rPh"
		case xml.TextToken, xml.CDATAToken:
			if wanted {
				content, err = appendContent(content, kind, m.Text())
				result = true
			}
		}
	}
	return content, formula && !result, err
}

// code is how a workbook spells what XML cannot hold, in units of UTF-16.
var (
	code  = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)
	codes = regexp.MustCompile(`(?:` + code.String() + `)+`)
)

func unescapeCodes(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return codes.ReplaceAllFunc(text, func(run []byte) []byte {
		var units []uint16
		for ; len(run) > 0; run = run[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(string(run[2:6]), 16, 16) // matched as digits
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}
