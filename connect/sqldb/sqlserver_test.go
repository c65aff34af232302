package sqldb

import (
	"database/sql"
	"testing"
	"time"

	"github.com/golang-sql/civil"
	mssql "github.com/microsoft/go-mssqldb"

	"github.com/gridnode/gridnode/pipeline/record"
)

func TestSQLServerOutagesAreRetried(t *testing.T) {
	login := mssql.Error{Number: 18456, Class: 14}
	failingOver := login
	failingOver.All = []mssql.Error{{Number: 4060, Class: 11}, login}
	for _, test := range []struct {
		err  mssql.Error
		want class
	}{
		{login, permanent}, {mssql.Error{Number: 208, Class: 16}, permanent},
		{failingOver, passing}, {mssql.Error{Number: 49918, Class: 16}, passing}, {mssql.Error{Number: 1205, Class: 13}, passing},
	} {
		if got := classifySQLServer(test.err); got != test.want {
			t.Errorf("%v has the class %d, not %d", test.err, got, test.want)
		}
	}
}

func TestSQLServerValuesHaveOneReading(t *testing.T) {
	day := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for want, v := range map[any]record.Value{
		"2027-01-02T00:00:00": record.Timestamp(day), civil.DateOf(day): record.Date(day), sql.NullString{}: record.Null(),
	} {
		if got := SQLServer.Arg(v); got != want {
			t.Errorf("%v is bound as %#v", want, got)
		}
	}
	var cell Cell
	if err := (&cellScanner{SQLServer, &Column{Type: "real"}, &cell}).Scan(float64(float32(0.1))); err != nil || string(cell.Data) != "0.1" {
		t.Errorf("a real 0.1 is read as %s, %v", cell.Data, err)
	}
}
