package sqldb

import (
	"errors"
	"strings"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// class is what an error calls for.
type class int

const (
	passing   class = iota // a retry: lost connections, deadlocks, full disks, and all that is unknown
	permanent              // a change to the definition or the database
	refusal                // a change to the values
	readOnly               // a retry for a writer, whose server may be failing over
)

// Refuses reports whether the database turned down a statement for its values.
func (d *Dialect) Refuses(err error) bool { return err != nil && d.classify(err) == refusal }

// Explain takes the secrets out of an error, and marks it permanent if a retry cannot help.
func (db *DB) Explain(err error) error {
	if err == nil {
		return nil
	}
	shown := &redacted{err, db.Redact(err.Error())}
	if c := db.classify(err); c == permanent || c == refusal || errors.Is(err, httpclient.ErrDenied) || errors.Is(err, errSocket) {
		return pipeline.Permanent(shown)
	}
	return shown
}

// Redact makes one line of a text, without the URL's secrets.
func (db *DB) Redact(text string) string {
	return strings.Join(strings.Fields(db.secrets.Redact(text)), " ")
}

type redacted struct {
	cause error
	text  string
}

func (e *redacted) Error() string { return e.text }
func (e *redacted) Unwrap() error { return e.cause }

// classOfState reads the codes that the SQL standard defines.
func classOfState(state string) class {
	if state == "25006" {
		return readOnly
	}
	switch state[:min(2, len(state))] {
	case "21", "22", "23", "44", "45":
		return refusal
	case "0A", "28", "2B", "3D", "3F", "42", "54":
		return permanent
	}
	return passing
}
