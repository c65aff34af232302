package pipeline

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The rules that a violation names when no validate step is the cause.
const (
	RuleMalformed = "malformed" // the source could not make a record of it
	RuleRequired  = "required"
	RuleType      = "type"
	RuleFilter    = "filter" // the step's expression could not be evaluated
	RuleSet       = "set"
	RuleRename    = "rename"
	RuleExplode   = "explode"
	RuleLookup    = "lookup"
	RuleTarget    = "target" // a target refused it
)

// Violation is a record that broke the schema or a rule, or that a target refused.
type Violation struct {
	Rule     string   `json:"rule"`
	Field    string   `json:"field"`
	Message  string   `json:"message"`
	Position Position `json:"position"`
	// Target counts from 1. It is 0 if the record reached no target.
	Target int `json:"target,omitempty"`
	// Shaped says that Record is what the target was given, after the steps.
	Shaped bool `json:"shaped,omitempty"`
	// Record is otherwise the record as it was read, before the schema and any step.
	Record json.RawMessage `json:"record"`
	// Kinds is KindsOf the record.
	Kinds string `json:"kinds,omitempty"`
}

// Position is where a record was read.
type Position struct {
	File string `json:"file,omitempty"`
	Page int64  `json:"page,omitempty"`
	Row  int64  `json:"row,omitempty"`
}

func (p Position) String() string {
	var parts []string
	if p.File != "" {
		parts = append(parts, p.File)
	} else if p.Page > 0 {
		parts = append(parts, fmt.Sprint("page ", p.Page))
	}
	if p.Row > 0 {
		parts = append(parts, fmt.Sprint("row ", p.Row))
	}
	return strings.Join(parts, ", ")
}
