package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

const (
	// An account is retired after this many calls, or writes of unknown outcome, each of which doubles the search.
	callsPerAccount, lostPerAccount = 60, 3

	readSQL = "SELECT balance FROM accounts WHERE account = ? ORDER BY side"
	addSQL  = `INSERT INTO accounts VALUES (?1, 0, ?2) ON CONFLICT DO UPDATE SET balance = balance + excluded.balance;
		INSERT INTO accounts VALUES (?1, 1, -?2) ON CONFLICT DO UPDATE SET balance = balance + excluded.balance`
	swapSQL = `UPDATE accounts SET balance = ?2 WHERE account = ?1 AND side = 0 AND balance = ?3;
		UPDATE accounts SET balance = -?2 WHERE account = ?1 AND side = 1 AND balance = -?3`
	// abortSQL always fails on its last statement, and must leave no trace.
	abortSQL = "INSERT OR REPLACE INTO accounts VALUES (?1, 0, 7); INSERT INTO accounts VALUES (?1, 0, 7)"
)

// accountLoad has several callers run transactions and reads on the same rows.
type accountLoad struct {
	*run

	mu            sync.Mutex
	current, lost int
	lastSeen      int64
	calls         map[string][]accountCall
}

func (r *run) startAccounts() *accountLoad {
	r.await("the table of accounts", func(ctx context.Context) error {
		_, err := r.clients[0].PutTable(ctx, "accounts", api.TableRequest{
			Schema: api.Columns{{Name: "account", Type: "string"}, {Name: "side", Type: "int"}, {Name: "balance", Type: "int"}},
			Key:    []string{"account", "side"}, PartitionBy: []string{"account"},
		})
		return err
	})
	l := &accountLoad{run: r, calls: map[string][]accountCall{}}
	r.keep(4, 120*time.Millisecond, l.step)
	return l
}

func (l *accountLoad) step() {
	l.mu.Lock()
	if len(l.calls[fmt.Sprint("a", l.current)]) >= callsPerAccount || l.lost >= lostPerAccount {
		l.current, l.lost = l.current+1, 0
	}
	account := fmt.Sprint("a", l.current)
	c := accountCall{Amount: 1 + rand.Int64N(1e9), Expected: l.lastSeen, sent: now()}
	l.mu.Unlock()

	var result api.QueryResult
	var err error
	switch dice := rand.IntN(10); {
	case dice < 5:
		c = accountCall{Action: read, sent: c.sent}
		result, err = l.query(statement(readSQL, account))
	case dice < 7:
		c.Action, c.Expected = add, 0
		result, err = l.query(statement(addSQL, account, c.Amount))
	case dice < 9:
		c.Action = swap
		result, err = l.query(statement(swapSQL, account, c.Amount, c.Expected))
	default:
		if _, err := l.query(statement(abortSQL, account), http.StatusConflict); err == nil {
			l.fail("a transaction stored one key of %s twice", account)
		}
		return
	}
	if err != nil && (c.Action == read || outcomeOf(err) == refused) {
		return
	}
	c.answered, c.Lost, c.Changed = now(), err != nil, result.Changed
	for _, row := range result.Rows {
		c.Rows = append(c.Rows, integer(row[0]))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls[account] = append(l.calls[account], c)
	if c.Lost {
		l.lost++
	} else if len(c.Rows) > 0 {
		l.lastSeen = c.Rows[0]
	}
}

func (l *accountLoad) query(q api.QueryRequest, expected ...int) (result api.QueryResult, err error) {
	err = l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		result, err = collect(ctx, c, q)
		return err
	}, "POST", "/v1/query", q, &result, expected...)
	return result, err
}

func statement(sql string, args ...any) api.QueryRequest {
	q := api.QueryRequest{SQL: sql}
	for _, arg := range args {
		q.Args = append(q.Args, encode(arg))
	}
	return q
}

func collect(ctx context.Context, c *client.Client, q api.QueryRequest) (result api.QueryResult, err error) {
	rows, err := c.Query(ctx, q)
	if err != nil {
		return result, err
	}
	defer rows.Close()
	for rows.Next() {
		row := slices.Clone(rows.Row())
		for i := range row {
			row[i] = slices.Clone(row[i])
		}
		result.Rows = append(result.Rows, row)
	}
	result.QueryEnd = rows.End()
	return result, rows.Err()
}

// integer gives 0, which no check expects, for anything else.
func integer(value json.RawMessage) int64 {
	n, _ := strconv.ParseInt(string(value), 10, 64)
	return n
}

// check ends each history with a read, which shows what all later faults left of it.
func (l *accountLoad) check() {
	sent, balances := now(), map[string][]int64{}
	var result api.QueryResult
	l.await("the last read of the accounts", func(ctx context.Context) (err error) {
		result, err = collect(ctx, l.clients[0], statement("SELECT account, balance FROM accounts ORDER BY side"))
		return err
	})
	for _, row := range result.Rows {
		balances[string(row[0])] = append(balances[string(row[0])], integer(row[1]))
	}
	if len(balances) == 0 {
		l.fail("no account was written")
	}
	total := 0
	for account, calls := range l.calls {
		total += len(calls)
		l.report(checkAccount(account, append(calls, accountCall{Action: read, Rows: balances[strconv.Quote(account)], sent: sent, answered: now()})))
	}
	l.t.Logf("accounts: %d, with %d transactions and reads", len(l.calls), total)
}
