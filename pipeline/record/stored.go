package record

// AppendStored appends v in the compact form that a Decoder reads.
func (v Value) AppendStored(dst []byte) []byte { return v.encode(dst) }

// Decoder reads a run of stored values, which point into its bytes.
type Decoder struct{ d decoder }

// NewDecoder reads what AppendStored wrote.
func NewDecoder(data []byte) Decoder { return Decoder{decoder{rest: data}} }

// More reports whether a value is left.
func (d *Decoder) More() bool { return len(d.d.rest) > 0 }

// Next returns a value. If there is none, it is absent and Err is set.
func (d *Decoder) Next() Value { return d.d.value() }

// Err is ErrDamaged once a value could not be read.
func (d *Decoder) Err() error { return d.d.err }
