package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type order struct {
	ID         int            `json:"id"`
	CustomerID int            `json:"customer_id"`
	Email      string         `json:"email"`
	Country    string         `json:"country"`
	Status     string         `json:"status"`
	Quantity   int            `json:"quantity"`
	UnitPrice  jsontext.Value `json:"unit_price"`
	Currency   string         `json:"currency"`
	CreatedAt  string         `json:"created_at"`
	Note       string         `json:"note"`
	Total      jsontext.Value `json:"total,omitzero"`
}

var (
	orderColumns = strings.Split("id,customer_id,email,country,status,quantity,unit_price,currency,created_at,note", ",")
	firstNames   = []string{"Ada", "bruno", "Chen", "dana", "Emil", "farah", "Gita", "hugo"}
	countries    = []string{"DE", "FR", "US", "GB", "JP", "BR", "IN", "NA"}
	statuses     = []string{"new", "paid", "shipped", "returned"}
	currencies   = []string{"EUR", "USD", "GBP", "JPY"}
	noteWords    = []string{"leave", "at", "the", "door", "gift", "wrap", "please,", "call", "first", "fragile",
		"second", "floor", "after", "noon", "no", "invoice", "ring", "twice", "café", `"urgent"`}
)

// makeOrder returns an order as it is read and, unless it breaks a rule, as it must be written.
func makeOrder(random *rand.Rand, id int) (in order, out *order) {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	money := func(cents int) jsontext.Value { return fmt.Appendf(nil, "%d.%02d", cents/100, cents%100) }
	note := make([]string, 2+random.IntN(6))
	for i := range note {
		note[i] = pick(noteWords)
	}
	customer, cents := 1+random.IntN(100_000), 1+random.IntN(50_000)
	in = order{
		ID: id, CustomerID: customer, Email: fmt.Sprintf("%s.%d@Example.com", pick(firstNames), customer),
		Country: pick(countries), Status: pick(statuses), Quantity: 1 + random.IntN(20), UnitPrice: money(cents),
		Currency: pick(currencies), Note: strings.Join(note, " "),
		CreatedAt: time.Date(2026, 1, 1, 0, 0, random.IntN(365*24*3600), 0, time.UTC).Format(time.RFC3339),
	}
	switch random.IntN(300) {
	case 0:
		in.Quantity = 0
	case 1:
		in.UnitPrice = append(jsontext.Value("-"), in.UnitPrice...)
	case 2:
		in.Email = strings.Replace(in.Email, "@", ".", 1)
	default:
		out = new(in)
		out.Email, out.Total = strings.ToLower(in.Email), money(cents*in.Quantity)
	}
	return in, out
}

// writeOrders writes seeded orders in the format of the path's extension, and
// returns the digest of the right output.
func writeOrders(path string, count int) (want digest, err error) {
	file, err := os.Create(path)
	if err != nil {
		return want, err
	}
	buffer := bufio.NewWriter(file)
	lines, cells := jsontext.NewEncoder(buffer), csv.NewWriter(buffer)
	write := func(o order) error { return json.MarshalEncode(lines, o) }
	if filepath.Ext(path) == ".csv" {
		err = cells.Write(orderColumns)
		write = func(o order) error {
			return cells.Write([]string{strconv.Itoa(o.ID), strconv.Itoa(o.CustomerID), o.Email, o.Country, o.Status,
				strconv.Itoa(o.Quantity), string(o.UnitPrice), o.Currency, o.CreatedAt, o.Note})
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for id := 1; id <= count && err == nil; id++ {
		in, out := makeOrder(random, id)
		if err = write(in); out != nil {
			want.add(*out)
		}
	}
	cells.Flush()
	return want, errors.Join(err, cells.Error(), buffer.Flush(), file.Close(), backdate(path))
}

// backdate keeps gridnode from waiting for a fresh file to be still.
func backdate(path string) error { return os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)) }

// digest stands for a sequence of orders. It ignores only how a time is
// punctuated, and zeros that end a fraction.
type digest struct {
	Rows     int
	Checksum uint64
}

var checksumTable = crc64.MakeTable(crc64.ECMA)

// add does without fmt, which at ten million rows costs more than the work that is checked.
func (d *digest) add(o order) {
	text := make([]byte, 0, 256)
	for _, n := range [...]int{o.ID, o.CustomerID, o.Quantity} {
		text = append(strconv.AppendInt(text, int64(n), 10), 0)
	}
	day, clock, _ := strings.Cut(strings.TrimSuffix(o.CreatedAt, "Z"), "T")
	if clock == "" {
		day, clock, _ = strings.Cut(day, " ")
	}
	for _, field := range [...]string{o.Email, o.Country, o.Status, o.Currency, day, clock, o.Note} {
		text = append(append(text, field...), 0)
	}
	for _, amount := range [...][]byte{o.UnitPrice, o.Total} {
		whole, fraction, _ := bytes.Cut(amount, []byte("."))
		text = append(append(text, whole...), '.')
		text = append(append(text, bytes.TrimRight(fraction, "0")...), 0)
	}
	d.Rows++
	d.Checksum = crc64.Update(d.Checksum, checksumTable, text)
}

func digestOutput(path string) (got digest, err error) {
	file, err := os.Open(path)
	if err != nil {
		return got, err
	}
	defer file.Close()
	lines := jsontext.NewDecoder(bufio.NewReaderSize(file, mib))
	for {
		var o order
		if err := json.UnmarshalDecode(lines, &o, json.RejectUnknownMembers(true)); errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, fmt.Errorf("line %d of %s: %w", got.Rows+1, path, err)
		}
		got.add(o)
	}
}
