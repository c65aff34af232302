// Package sql is the source that reads a table or a query from PostgreSQL,
// MySQL, MariaDB, SQLite or SQL Server.
//
// It promises that a row whose key stays the same while a feed runs is read
// exactly once, even if keys repeat or are null, and that no value loses a digit
// or moves to another time zone.
package sql

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	defaultPageSize = 50_000
	// maxParts bounds the child feeds of one split.
	maxParts = 1024
	// autoParts is how many parts each node gets, so that one that is slow or lost holds up little.
	autoParts = 2
)

// Connector declares the source.
func Connector(pool *sqldb.Pool) pipeline.Connector {
	return pipeline.DeclareSource("sql", "Reads a table or a query from PostgreSQL, MySQL, MariaDB, SQLite or SQL Server.",
		func(c *config, at pipeline.At) (pipeline.Source, error) { return build(pool, c, at) })
}

type config struct {
	URL      pipeline.Template `key:"url" required:"true" doc:"postgres://, mysql://, sqlserver:// or sqlite:PATH."`
	Table    pipeline.Template `key:"table" doc:"The table or view to read, as NAME or SCHEMA.NAME."`
	Query    string            `key:"query" doc:"A SELECT to read instead. :name binds a param, and so do :watermark and :until."`
	Key      []string          `key:"key" doc:"The columns to page by. By default, the table's primary key. Without any, all rows are one page."`
	PageSize int               `key:"page_size" min:"1" max:"10000000" doc:"The rows in a page; 50,000 by default."`
	Split    split             `key:"split" doc:"A number of parts, or auto, to read as child feeds over the whole cluster."`
}

// split is a number of parts, or auto.
type split int

const auto split = -1

func (s *split) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	switch {
	case string(text) == "auto":
		*s = auto
	case err != nil || n < 1 || n > maxParts:
		return fmt.Errorf("write auto, or a number of parts from 1 to %d", maxParts)
	default:
		*s = split(n)
	}
	return nil
}

func build(pool *sqldb.Pool, c *config, at pipeline.At) (pipeline.Source, error) {
	s := &source{config: *c, pool: pool}
	var errs []error
	report := func(key string, err error) {
		if err != nil {
			errs = append(errs, at.Key(key).Errorf("%v", err))
		}
	}
	dialect, err := sqldb.CheckURL(c.URL)
	report("url", err)
	s.local = dialect == sqldb.SQLite
	switch {
	case c.Table.IsZero() == (c.Query == ""):
		errs = append(errs, at.Errorf("give either table or query"))
	case c.Query == "":
		report("table", sqldb.CheckName(c.Table))
	default:
		report("query", s.checkQuery(dialect, at))
		if need := c.needsKey(); need != "" && len(c.Key) == 0 {
			report(need, fmt.Errorf("%s needs a key: name the query's columns to page by", need))
		}
	}
	return s, errors.Join(errs...)
}

// needsKey names the setting that cannot do without a key, if there is one.
func (c *config) needsKey() string {
	switch {
	case c.Split != 0:
		return "split"
	case c.PageSize != 0:
		return "page_size"
	}
	return ""
}

// checkQuery accepts what any dialect would, if a secret hides which one it is.
func (s *source) checkQuery(dialect *sqldb.Dialect, at pipeline.At) error {
	dialects := []*sqldb.Dialect{dialect}
	if dialect == nil {
		dialects = []*sqldb.Dialect{sqldb.Postgres, sqldb.MySQL, sqldb.SQLite, sqldb.SQLServer}
	}
	var faults []error
	for _, d := range dialects {
		q, err := d.Scan(s.Query)
		if err == nil {
			err = checkParams(q, at)
		}
		if err == nil {
			s.watermarked = slices.ContainsFunc(q.Params, func(p sqldb.Param) bool { return p.Name == "watermark" })
			return nil
		}
		faults = append(faults, err)
	}
	return faults[0]
}

func checkParams(q *sqldb.Query, at pipeline.At) error {
	for _, p := range q.Params {
		t, param, err := reference(p)
		switch {
		case err != nil:
			return err
		case t.Uses("cursor") || t.Uses("part") || t.Uses("secrets"):
			return fmt.Errorf("a query cannot use %s: it may bind params, watermark, until, feed.id and feed.date", t)
		case param != "":
			if err := at.CheckParam(param); err != nil {
				return err
			}
		}
	}
	return nil
}
