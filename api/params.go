package api

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Params are the parameters of a feed. Numbers decode as json.Number, so that
// they keep every digit.
type Params map[string]any

// MarshalJSON implements json.Marshaler.
func (p Params) MarshalJSON() ([]byte, error) {
	if p == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]any(p))
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Params) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode((*map[string]any)(p)) != nil {
		return errors.New("expected an object of names and values")
	}
	return nil
}
