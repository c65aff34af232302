// Package grid keeps and runs jobs. Each partition is a deterministic state
// machine, replicated by package ha and stored in Badger; its owner starts its jobs.
//
// An attempt is committed before its handler runs, so no job starts more often
// than its MaxAttempts, crashes included. Jobs with one partition code start in
// the order accepted, one at a time. Queues are linked lists inside the stored
// pages, so memory and the time to take over a partition do not grow with them.
package grid
