package formats

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/klauspost/compress/zip"

	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// MaxSheetRecords is the rows of a sheet, less its header.
	MaxSheetRecords = 1<<20 - 1
	// MaxCellLength is the most text that a spreadsheet opens in one cell, in units of UTF-16.
	MaxCellLength = 32767
)

// ErrSheetFull refuses a record past MaxSheetRecords.
var ErrSheetFull = fmt.Errorf("a sheet holds at most %d records: write CSV or Parquet", MaxSheetRecords)

var errCellLength = fmt.Errorf("a spreadsheet's cell holds at most %d characters", MaxCellLength)

// Workbook writes an xlsx file of one sheet, as a stream. Text is never a formula or a number.
//
// excelize is not used: its stream writer builds the whole archive in memory.
type Workbook struct {
	archive *zip.Writer
	out     *bufio.Writer
	letters []string // of each column
	rows    int64
}

// NewWorkbook begins a file with its header.
func NewWorkbook(w io.Writer, columns []string) (*Workbook, error) {
	if len(columns) > MaxColumns {
		return nil, errColumns
	}
	book := &Workbook{archive: zip.NewWriter(w)}
	book.archive.RegisterCompressor(zip.Deflate, newDeflater)
	for _, part := range workbookParts {
		out, err := book.archive.Create(part.name)
		if err != nil {
			return nil, err
		}
		book.out = bufio.NewWriterSize(out, 64<<10)
		book.out.WriteString(xmlDeclaration + part.text) //nolint:errcheck // a bufio.Writer repeats its error
		if err := book.out.Flush(); err != nil {
			return nil, err
		}
	}
	header := make([]record.Value, len(columns))
	for i, name := range columns {
		header[i], book.letters = record.String(name), append(book.letters, columnLetters(i))
	}
	return book, book.Add(header)
}

// Add writes a row, with a value for each column. One that it refuses leaves the file sound.
func (w *Workbook) Add(values []record.Value) error {
	if w.rows > MaxSheetRecords {
		return ErrSheetFull
	}
	var digits [8]byte
	number := strconv.AppendInt(digits[:0], w.rows+1, 10)
	row := append(append(append(w.out.AvailableBuffer(), `<row r="`...), number...), `">`...)
	for i, v := range values {
		if v.IsNull() || v.IsString() && v.Str() == "" {
			continue
		}
		if !FitsCell(v) {
			return errCellLength
		}
		row = appendCell(append(append(append(row, `<c r="`...), w.letters[i]...), number...), v)
	}
	w.rows++
	_, err := w.out.Write(append(row, "</row>"...))
	return err
}

// Close ends the file. It does not close the underlying writer.
func (w *Workbook) Close() error {
	w.out.WriteString("</sheetData></worksheet>") //nolint:errcheck // a bufio.Writer repeats its error
	if err := w.out.Flush(); err != nil {
		return err
	}
	return w.archive.Close()
}

// FitsCell reports whether a value is within MaxCellLength.
func FitsCell(v record.Value) bool {
	return len(v.Str()) <= MaxCellLength/2 || len(utf16.Encode([]rune(v.String()))) <= MaxCellLength
}

func columnLetters(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return columnLetters(column/26-1) + columnLetters(column%26)
}

// appendCell completes a cell's start tag. What a spreadsheet's numbers would round is written as text.
func appendCell(dst []byte, v record.Value) []byte {
	const end = "</v></c>"
	switch {
	case v.Kind() == record.KindBool && v.Bool():
		return append(dst, `" t="b"><v>1`+end...)
	case v.Kind() == record.KindBool:
		return append(dst, `" t="b"><v>0`+end...)
	case v.IsNumber():
		const start = `"><v>`
		cell := v.AppendText(append(dst, start...))
		if v.Kind() == record.KindFloat || fitsNumber(cell[len(dst)+len(start):]) {
			return append(cell, end...)
		}
	case v.IsTime():
		serial := float64(v.Time().UnixMilli()+serialUnix*millisPerDay) / millisPerDay
		if serial < serialMarch || v.Time().Nanosecond()%1e6 != 0 {
			break
		}
		start := `" s="2"><v>`
		if v.Kind() == record.KindDate {
			start = `" s="1"><v>`
		}
		return append(strconv.AppendFloat(append(dst, start...), serial, 'f', -1, 64), end...)
	}
	dst = append(dst, `" s="3" t="inlineStr"><is><t`...)
	text := v.String()
	if len(strings.TrimSpace(text)) < len(text) || strings.Contains(text, "\n") {
		dst = append(dst, ` xml:space="preserve"`...)
	}
	return append(appendEscaped(append(dst, '>'), text), "</t></is></c>"...)
}

func fitsNumber(digits []byte) bool {
	if i := max(bytes.IndexByte(digits, 'e'), bytes.IndexByte(digits, 'E')); i >= 0 {
		return len(bytes.TrimLeft(digits[i+1:], "+-")) <= 2 && fitsNumber(digits[:i])
	}
	if len(digits) <= sheetDigits {
		return true
	}
	significant := bytes.TrimLeft(digits, "-0.")
	return len(digits) < 100 && len(significant)-bytes.Count(significant, []byte(".")) <= sheetDigits
}

func appendEscaped(dst []byte, text string) []byte {
	from := 0
	for i, c := range text {
		var escape string
		switch {
		case c == '&':
			escape = "&amp;"
		case c == '<':
			escape = "&lt;"
		case c == '>':
			escape = "&gt;"
		case c == '\r':
			escape = "&#13;"
		case c < ' ' && c != '\t' && c != '\n', c == 0xFFFE, c == 0xFFFF, c == '_' && looksLikeCode(text[i:]):
			escape = fmt.Sprintf("_x%04X_", c)
		default:
			continue
		}
		dst, from = append(append(dst, text[from:i]...), escape...), i+len(string(c))
	}
	return append(dst, text[from:]...)
}

// looksLikeCode ignores the closing underscore, which the escape of a following character would supply.
func looksLikeCode(text string) bool {
	return len(text) > 6 && text[1] == 'x' && code.MatchString(text[:6]+"_")
}

const (
	xmlDeclaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	officeSpace    = "http://schemas.openxmlformats.org/"
	sheetSpace     = `xmlns="` + officeSpace + `spreadsheetml/2006/main"`
	linkSpace      = officeSpace + "officeDocument/2006/relationships"
	linksStart     = `<Relationships xmlns="` + officeSpace + `package/2006/relationships">`
	partType       = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// workbookParts ends with the start of the sheet. Its styles are general, date, date and time, and
// text; a cell of the last stays text when someone edits it.
var workbookParts = []struct{ name, text string }{
	{"[Content_Types].xml", `<Types xmlns="` + officeSpace + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + partType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + partType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + partType + `worksheet+xml"/></Types>`},
	{"_rels/.rels", linksStart + `<Relationship Id="rId1" Type="` + linkSpace + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
	{"xl/workbook.xml", `<workbook ` + sheetSpace + ` xmlns:r="` + linkSpace + `">` +
		`<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", linksStart +
		`<Relationship Id="rId1" Type="` + linkSpace + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + linkSpace + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/styles.xml", `<styleSheet ` + sheetSpace + `><numFmts count="2">` +
		`<numFmt numFmtId="164" formatCode="yyyy\-mm\-dd"/><numFmt numFmtId="165" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/></numFmts>` +
		`<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border/></borders><cellStyleXfs count="1"><xf numFmtId="0"/></cellStyleXfs>` +
		`<cellXfs count="4"><xf numFmtId="0" xfId="0"/><xf numFmtId="164" xfId="0" applyNumberFormat="1"/>` +
		`<xf numFmtId="165" xfId="0" applyNumberFormat="1"/><xf numFmtId="49" xfId="0" applyNumberFormat="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
	{"xl/worksheets/sheet1.xml", `<worksheet ` + sheetSpace + `><sheetFormatPr defaultColWidth="20" defaultRowHeight="15"/><sheetData>`},
}
