package formats

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonStream is a decoder that keeps a window's position at the end of what it last read.
type jsonStream struct {
	*window
	*jsontext.Decoder
	opening string // what the decoder is yet to be given before the window's text
	given   int    // how much of the window's text it has been given
	taken   int64  // the decoder's offset of the window's position
	failed  error  // why Read failed: the decoder may pass that on as a fault of syntax
}

// newJSONStream starts a decoder in the middle of a file, by first showing it what is open there.
func newJSONStream(w *window) (*jsonStream, error) {
	s := &jsonStream{window: w, opening: w.at.Within, taken: int64(len(w.at.Within))}
	// Names and letters are checked record by record, in parallel, when a chunk is parsed.
	s.Decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for s.InputOffset() < s.taken {
		if _, err := s.ReadToken(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Read feeds the decoder.
func (s *jsonStream) Read(p []byte) (int, error) {
	if s.opening != "" {
		n := copy(p, s.opening)
		s.opening = s.opening[n:]
		return n, nil
	}
	if s.given >= MaxRecordBytes {
		s.failed = &Error{s.at.Lines + 1, errRecordSize}
		return 0, s.failed
	}
	if s.given == len(s.text) {
		if s.failed = s.fill(max(2*s.given, 16<<10)); s.failed != nil {
			return 0, s.failed
		}
	}
	n := copy(p, s.text[s.given:min(len(s.text), MaxRecordBytes)])
	if s.given += n; n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (s *jsonStream) advance() []byte {
	n := int(s.InputOffset() - s.taken)
	s.taken, s.given = s.InputOffset(), s.given-n
	return s.take(n)
}

func (s *jsonStream) token() (jsontext.Token, error) {
	token, err := s.ReadToken()
	if err != nil {
		return token, s.explain(err)
	}
	s.advance()
	return token, nil
}

// value returns the next value's text from the window, where it outlasts the decoder's copy.
func (s *jsonStream) value() ([]byte, error) {
	raw, err := s.ReadValue()
	if err != nil {
		return nil, s.explain(err)
	}
	text := s.advance()
	return text[len(text)-len(raw):], nil
}

// skip passes a value token by token, so it may be of any size.
func (s *jsonStream) skip() error {
	for depth := s.StackDepth(); ; {
		if _, err := s.token(); err != nil || s.StackDepth() == depth {
			return err
		}
	}
}

func (s *jsonStream) explain(err error) error {
	if s.failed != nil {
		return s.failed
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		// A whole file is often one line, so the text at the fault says more than its number.
		at := int(min(max(syntax.ByteOffset-s.taken, 0), int64(len(s.text))))
		if err := s.fill(at + 20); err != nil {
			return err
		}
		near := bytes.ToValidUTF8(s.text[max(at-20, 0):min(at+20, len(s.text))], nil)
		if len(near) == 0 {
			return &Error{s.lineAt(at), notJSON(err)}
		}
		return errorf(s.lineAt(at), "%w, near %s", notJSON(err), excerpt(near))
	}
	return err
}
