package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Column is a column of a grid table.
type Column struct{ Name, Type string }

// Columns is a JSON object from names to types that keeps its order.
type Columns []Column

// MarshalJSON writes the object.
func (cs Columns) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, c := range cs {
		if i > 0 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(c.Name) // A string always marshals.
		kind, _ := json.Marshal(c.Type)
		out = fmt.Appendf(out, "%s:%s", name, kind)
	}
	return append(out, '}'), nil
}

// UnmarshalJSON reads the object.
func (cs *Columns) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return errors.New(`a schema is an object from names to types, such as {"id": "int"}`)
	}
	for *cs = nil; decoder.More(); {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		c := Column{Name: fmt.Sprint(name)}
		if decoder.Decode(&c.Type) != nil {
			return fmt.Errorf(`the type of %q must be a name, such as "string"`, c.Name)
		}
		*cs = append(*cs, c)
	}
	return nil
}
