package record

import "time"

// wallMark is the text of a timestamp that named no zone.
const wallMark = "w"

// Wall is a timestamp that named no zone. It reads as the same clock time in
// UTC, unless the schema gives its field a timezone.
func Wall(t time.Time) Value {
	v := Timestamp(t)
	v.text = wallMark
	return v
}

const wallLayout = "2006-01-02T15:04:05.999999999"

// WallText is a cell that spells a date and time with no zone. It is text to all but a
// format that has a type for it, so no zone is made up on the way.
func WallText(t time.Time) Value {
	return Value{kind: KindText, num: 1, text: t.UTC().Format(wallLayout)}
}

// Clock returns the time in UTC of a timestamp or a WallText, and whether it named no zone.
func (v Value) Clock() (time.Time, bool) {
	if v.kind == KindText && v.num == 1 {
		t, err := time.Parse(wallLayout, v.text)
		return t, err == nil
	}
	return v.Time(), v.kind == KindTimestamp && v.Zoneless()
}

// NullLike is a null that remembers what else its column holds, so that a
// target can create the right column before it has seen a value.
func NullLike(sample Value) Value {
	null := Value{kind: KindNull, num: int64(sample.kind)}
	if sample.Zoneless() {
		null.fine = 1
	}
	return null
}

// Declared is v's kind or, for a null, the kind that NullLike gave it, if any.
func (v Value) Declared() Kind {
	if v.kind == KindNull {
		return Kind(v.num)
	}
	return v.kind
}

// Zoneless reports whether v came from Wall, or is a null like such a value.
func (v Value) Zoneless() bool {
	return v.kind == KindTimestamp && v.text == wallMark || v.kind == KindNull && v.fine == 1
}
