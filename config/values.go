package config

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// list is a repeatable flag whose value may also hold several entries with
// commas between, as a variable must.
type list []string

func (l *list) Type() string   { return "list" }
func (l *list) String() string { return strings.Join(*l, ",") }

func (l *list) Set(text string) error {
	for text != "" {
		entry, rest, _ := strings.Cut(text, ",")
		// A command may have commas of its own, so it takes all that is left.
		if strings.HasPrefix(strings.TrimSpace(entry), "exec=") {
			entry, rest = text, ""
		}
		if entry = strings.TrimSpace(entry); entry != "" {
			*l = append(*l, entry)
		}
		text = rest
	}
	return nil
}

// replicas is a count, or 0 for auto.
type replicas int

func (r *replicas) Type() string { return "replicas" }

func (r *replicas) String() string {
	if *r == 0 {
		return "auto"
	}
	return strconv.Itoa(int(*r))
}

func (r *replicas) Set(text string) error {
	if text == "auto" {
		*r = 0
		return nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("it must be auto, or 1 or more")
	}
	*r = replicas(n)
	return nil
}

// size is a number of bytes, typed with a unit.
type size int64

func (s *size) Type() string { return "size" }
func (s *size) String() string {
	return strings.ReplaceAll(humanize.IBytes(uint64(max(*s, 0))), " ", "")
}

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64 {
		return errors.New("it must be a size with its unit, such as 512MiB or 2GB")
	}
	*s = size(bytes)
	return nil
}
