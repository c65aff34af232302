package formats

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gridnode/gridnode/pipeline/record"
)

// markSize is the length of the longest byte order mark.
const markSize = 3

// window holds the text that follows a position. It never writes to text that it has handed out,
// so blocks and their values can point into it.
type window struct {
	source io.Reader
	size   int64 // of the file; only a hint for the first buffer
	text   []byte
	ended  bool // text reaches the end of the file
	at     Position
}

// openText decodes a file from a position on. Without an encoding the bytes pass as they are, and
// checkText refuses those that are not UTF-8.
func openText(in Input, code encoding.Encoding, at Position) (*window, error) {
	var raw io.Reader = io.NewSectionReader(in, 0, in.Size())
	skip := at.Offset
	if first := []byte{0}; code == nil && skip > markSize {
		if _, err := in.ReadAt(first, 0); err != nil {
			return nil, err
		}
		// In UTF-8, which has no FE or FF, text and bytes keep in step. The decoder is shown the
		// start, where a mark would be, and then the rest from the position on.
		if first[0] < 0xFE {
			raw = io.MultiReader(io.LimitReader(raw, markSize), io.NewSectionReader(in, skip, in.Size()-skip))
			skip = markSize
		}
	}
	if code == nil {
		code = encoding.Nop
	}
	buffered := bufio.NewReaderSize(raw, int(min(in.Size(), 64<<10)))
	if at.Offset == 0 {
		if err := checkIsText(buffered); err != nil {
			return nil, err
		}
	}
	source := transform.NewReader(buffered, unicode.BOMOverride(code.NewDecoder()))
	if _, err := io.CopyN(io.Discard, source, skip); err != nil {
		return nil, err
	}
	w := &window{source: source, size: in.Size(), at: at}
	if err := w.fill(2); err != nil {
		return nil, err
	}
	if at.Offset == 0 && bytes.IndexByte(w.text, 0) >= 0 {
		return nil, errorAt(1, "the file begins with a zero byte, so it is not text or needs an encoding, such as `encoding: utf-16le`")
	}
	return w, nil
}

func (w *window) Position() Position { return w.at }

func (w *window) Progress() int64 { return w.at.Offset }

// fill reads until the window holds n bytes or the file ends.
func (w *window) fill(n int) error {
	for len(w.text) < n && !w.ended {
		if len(w.text) == cap(w.text) {
			room := min(n, max(int(min(w.size, MaxRecordBytes))+1, 2*len(w.text)))
			w.text = append(make([]byte, 0, room), w.text...)
		}
		read, err := w.source.Read(w.text[len(w.text):cap(w.text)])
		w.text = w.text[:len(w.text)+read]
		if w.ended = errors.Is(err, io.EOF); err != nil && !w.ended {
			return err
		}
	}
	return nil
}

// take hands out the next n bytes, which must not end between a CR and its LF.
func (w *window) take(n int) []byte {
	text := w.text[:n:n]
	w.text = w.text[n:]
	w.at.Offset += int64(n)
	w.at.Lines += countLines(text)
	return text
}

// skip passes over the whole records of r, whose window this is, up to an offset.
func (w *window) skip(r Reader, offset int64) error {
	for w.at.Offset < offset {
		if _, err := r.Next(int(min(offset-w.at.Offset, sampleBytes))); err != nil {
			return err
		}
	}
	if err := w.fill(1); err != nil || len(w.text) > 0 {
		return err
	}
	return io.EOF
}

func (w *window) stopAt(end Position) {
	left := max(end.Offset-w.at.Offset, 0)
	if held := int64(len(w.text)); held < left {
		w.source = io.LimitReader(w.source, left-held)
	} else {
		w.text, w.ended = w.text[:left], true
	}
}

// lineAt is the number of the line that holds text[i].
func (w *window) lineAt(i int) int64 { return w.at.Lines + countLines(w.text[:i]) + 1 }

// A boundary finder returns where the last whole record of text ends, or 0 if none does.
type boundary func(text []byte, ended bool) (int, error)

// records returns the length of the whole records in about the next size bytes: at least one
// record, or 0 at the end of the file.
func (w *window) records(size int, last boundary) (int, error) {
	for ; ; size = min(2*size, MaxRecordBytes) {
		if err := w.fill(size + 1); err != nil {
			return 0, err
		}
		ended := len(w.text) <= size
		end, err := last(w.text[:min(size, len(w.text))], ended)
		if end > 0 || ended || err != nil {
			return end, err
		}
		if size >= MaxRecordBytes {
			return 0, &Error{Line: w.at.Lines + 1, Cause: errRecordSize}
		}
	}
}

// lastLine is the boundary finder of a format with a record on each line.
func lastLine(text []byte, ended bool) (int, error) {
	if ended {
		return len(text), nil
	}
	// The LF of a final CR may be yet to come.
	return afterLastBreak(bytes.TrimSuffix(text, []byte{'\r'})), nil
}

func afterLastBreak(text []byte) int {
	for i := len(text); i > 0; i-- {
		if isBreak(text[i-1]) {
			return i
		}
	}
	return 0
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }

// afterBreak steps over the CR, LF or CRLF at text[i].
func afterBreak(text []byte, i int) int {
	if i+1 < len(text) && text[i] == '\r' && text[i+1] == '\n' {
		return i + 2
	}
	return min(i+1, len(text))
}

// cutLine splits text after its first line and drops the line end.
func cutLine(text []byte) (line, rest []byte) {
	// Searching a stretch at a time keeps a file with only one kind of line end linear.
	const stretch = 512
	for from := 0; from < len(text); from += stretch {
		part := text[from:min(from+stretch, len(text))]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			end = cr
		}
		if end >= 0 {
			return text[:from+end], text[afterBreak(text, from+end):]
		}
	}
	return text, nil
}

// countLines counts line ends: LF, CRLF and a CR alone.
func countLines(text []byte) int64 {
	count := bytes.Count(text, []byte{'\n'})
	for {
		i := bytes.IndexByte(text, '\r')
		if i < 0 {
			return int64(count)
		}
		if text = text[i+1:]; len(text) == 0 || text[0] != '\n' {
			count++
		}
	}
}

// excerpt shows text in a message.
func excerpt(text []byte) string { return record.String(record.View(text)).Excerpt() }

// checkText refuses text, which follows the given number of lines, if its bytes were not letters.
// A decoder turns those into U+FFFD, so with an encoding that is the sign.
func checkText(text []byte, lines int64, code encoding.Encoding) error {
	if code != nil {
		if i := bytes.Index(text, []byte(string(utf8.RuneError))); i >= 0 {
			return errorAt(lines+countLines(text[:i])+1, "a byte here is no letter in the given encoding: correct `encoding`")
		}
	}
	if utf8.Valid(text) {
		return nil
	}
	i := 0
	for {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		i += size
	}
	return &Error{Line: lines + countLines(text[:i]) + 1, Cause: fmt.Errorf(
		"byte %02X is not UTF-8, and each code page reads it as another letter: name the file's own, such as `encoding: windows-1252`", text[i])}
}
