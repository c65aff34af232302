package ha

import (
	"context"
	"sync"
)

type proposal struct {
	partition int
	term      uint64
	data      []byte
	dropped   func()
}

// mail is what the loop takes in one round.
type mail struct {
	tasks     []func()
	applied   []applied
	envelopes []envelope
	proposals []proposal
}

// inbox is the only way into the loop. Nothing that puts blocks; what bounds
// it is that peers and the machine wait for the loop's answers.
type inbox struct {
	wake signal

	mu     sync.Mutex
	mail   mail
	closed bool
}

func (in *inbox) post(task func()) {
	in.mu.Lock()
	if !in.closed {
		in.mail.tasks = append(in.mail.tasks, task)
	}
	in.mu.Unlock()
	in.wake.send()
}

func (in *inbox) propose(p proposal) bool {
	in.mu.Lock()
	open := !in.closed
	if open {
		in.mail.proposals = append(in.mail.proposals, p)
	}
	in.mu.Unlock()
	in.wake.send()
	return open
}

// confirm reports applied entries. Most need no round of their own.
func (in *inbox) confirm(done []applied) {
	in.mu.Lock()
	in.mail.applied = append(in.mail.applied, done...)
	in.mu.Unlock()
	for _, a := range done {
		if a.urgent {
			in.wake.send()
			return
		}
	}
}

func (in *inbox) receive(from NodeID, frame []byte) error {
	var few [16]envelope
	envelopes, err := decodeFrame(few[:0], from, frame)
	if err != nil {
		return err
	}
	in.mu.Lock()
	if !in.closed {
		in.mail.envelopes = append(in.mail.envelopes, envelopes...)
	}
	in.mu.Unlock()
	in.wake.send()
	return nil
}

// swap trades the mail that has been dealt with for the new.
func (in *inbox) swap(m *mail) {
	m.tasks, m.applied = emptied(m.tasks), emptied(m.applied)
	m.envelopes, m.proposals = emptied(m.envelopes), emptied(m.proposals)
	in.mu.Lock()
	defer in.mu.Unlock()
	*m, in.mail = in.mail, *m
}

func (in *inbox) close() mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	left := in.mail
	in.mail, in.closed = mail{}, true
	return left
}

// emptied keeps a slice's room but nothing that it pointed to.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// await runs a task in the loop and waits until it, or something that it sets off, replies once.
func await[T any](ctx context.Context, l *loop, task func(reply func(T))) (answer T, err error) {
	answers := make(chan T, 1)
	l.inbox.post(func() { task(func(answer T) { answers <- answer }) })
	select {
	case answer = <-answers:
	case <-l.node.ctx.Done():
		err = ErrClosed
	case <-ctx.Done():
		err = ctx.Err()
	}
	return answer, err
}

// ask runs a function in the loop and returns its result.
func ask[T any](ctx context.Context, l *loop, question func() T) (T, error) {
	return await(ctx, l, func(reply func(T)) { reply(question()) })
}
