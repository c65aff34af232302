package httpsource

import "github.com/gridnode/gridnode/pipeline/record"

// redactRecords blanks out the credentials that a server has echoed in its records,
// which would otherwise be stored, shown in violations and sent to the targets.
func (p *page) redactRecords() error {
	credentials := p.Credentials()
	if !credentials.In(record.View(p.Body)) {
		return nil
	}
	for i, r := range p.records {
		text := string(r.AppendJSON(nil))
		if clean := credentials.Redact(text); clean != text {
			var err error
			if p.records[i], err = record.ParseJSON([]byte(clean)); err != nil {
				return p.fail("record %d holds a secret of the request outside a string, where it cannot be blanked out", i+1)
			}
		}
	}
	return nil
}
