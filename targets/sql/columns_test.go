package sql

import (
	"testing"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
)

// Two parts of a feed may both find their staging table missing.
func TestADefinitionThatFailsHalfwayLeavesNoTransactionOpen(t *testing.T) {
	url, err := pipeline.ParseTemplate("sqlite:test.db")
	if err != nil {
		t.Fatal(err)
	}
	db, err := sqldb.NewPool(nil).Open(pipeline.Env{FilesRoot: t.TempDir()}, url, sqldb.Write)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Release()
	d := &destination{db: db}
	for i, wantsError := range []bool{false, true} {
		if err := d.define(t.Context(), "BEGIN IMMEDIATE; CREATE TABLE stage (id); COMMIT"); (err != nil) != wantsError {
			t.Fatalf("creation %d ended with %v", i+1, err)
		}
	}
	if err := d.transact(t.Context(), func(tx *transaction) error { return tx.exec(t.Context(), "INSERT INTO stage VALUES (1)") }); err != nil {
		t.Fatal(err)
	}
}
