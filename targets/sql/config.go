// Package sql is the target that writes a feed's records to a table of
// PostgreSQL, MySQL, MariaDB or SQLite.
//
// It promises that no record is written twice, whichever call a crash cuts off
// or a former owner repeats; that a row which the table cannot hold exactly is a
// violation and spoils no other; and that a replacement shows whole or not at all.
package sql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
)

// The modes.
const (
	modeAppend  = "append"
	modeUpsert  = "upsert"
	modeReplace = "replace"
)

var errSQLServer = errors.New("SQL Server can be a source, but not a target")

// Connector declares the target.
func Connector(pool *sqldb.Pool) pipeline.Connector {
	return pipeline.DeclareTarget("sql", "Writes to a table of PostgreSQL, MySQL, MariaDB or SQLite.",
		func(c *config, at pipeline.At) (pipeline.Target, error) { return build(pool, c, at) })
}

type config struct {
	URL        pipeline.Template   `key:"url" required:"true" doc:"postgres://, mysql:// or sqlite:PATH."`
	Table      pipeline.Template   `key:"table" required:"true" doc:"NAME or SCHEMA.NAME. It is created if absent, and new fields add columns."`
	Key        []string            `key:"key" doc:"The fields that identify a row."`
	Mode       string              `key:"mode" enum:"append,upsert,replace" doc:"By default upsert if there is a key, else append."`
	NewestBy   string              `key:"newest_by" doc:"A field that keeps an older record from overwriting a newer row. By default, the incremental field."`
	DeleteWhen *pipeline.Condition `key:"delete_when" doc:"A record for which this is true deletes the row with its key."`
	ReplaceBy  []string            `key:"replace_by" doc:"The feed's records replace all rows that have the same values in these fields."`
	AllowEmpty bool                `key:"allow_empty" doc:"Lets replace empty the table when a feed has no records."`
}

// merges reports whether a record takes the place of an earlier one with its key.
func (c *config) merges() bool { return len(c.Key) > 0 && c.Mode != modeAppend }

// staged reports whether records wait in a staging table until the feed finishes.
func (c *config) staged() bool { return c.Mode == modeReplace || len(c.ReplaceBy) > 0 }

func build(pool *sqldb.Pool, c *config, at pipeline.At) (pipeline.Target, error) {
	var errs []error
	refuse := func(wrong bool, key, why string) {
		if wrong {
			errs = append(errs, at.Key(key).Errorf("%s", why))
		}
	}
	dialect, err := sqldb.CheckURL(c.URL)
	refuse(err != nil, "url", fmt.Sprint(err))
	refuse(dialect == sqldb.SQLServer, "url", errSQLServer.Error())
	err = sqldb.CheckName(c.Table)
	refuse(err != nil, "table", fmt.Sprint(err))
	refuse(repeats(c.Key), "key", "a field is named twice")
	refuse(c.Mode == modeUpsert && len(c.Key) == 0, "mode", "upsert needs a key: name the fields that identify a row")
	refuse(c.NewestBy != "" && !c.merges(), "newest_by", "newest_by needs a key, and a mode other than append")
	refuse(c.DeleteWhen != nil && !c.merges(), "delete_when", "delete_when needs a key, and a mode other than append")
	refuse(c.DeleteWhen != nil && len(c.ReplaceBy) > 0, "delete_when", "replace_by deletes what a feed no longer brings, so it takes no delete_when")
	refuse(len(c.ReplaceBy) > 0 && c.Mode == modeReplace, "replace_by", "mode: replace replaces every row; leave it out to replace only some")
	refuse(c.AllowEmpty && c.Mode != modeReplace, "allow_empty", "only mode: replace takes allow_empty")

	t := &target{config: *c, pool: pool, local: dialect == sqldb.SQLite}
	if place, ok := errors.AsType[*pipeline.Problem](at.Errorf("")); ok {
		t.place = fmt.Sprint(place.Line, ":", place.Column)
	}
	return t, errors.Join(errs...)
}

func repeats(names []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names)
}
