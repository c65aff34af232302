package grid

import "encoding/binary"

// The keys of a partition. Pages count down, so that scans meet the newest first.
const (
	prefixCode   = "c" // code hash: the tail and the bytes of the code's queue
	prefixName   = "i" // Job.Key of an enqueued job: its seq
	prefixPack   = "j" // first seq: the bodies of consecutive jobs
	prefixUser   = "k" // a handler's own key
	prefixNote   = "n" // seq: the job's result or last error
	prefixPage   = "p" // page: the states of its jobs
	prefixState  = "s" // state, page: the page has a job in that state
	prefixTimer  = "t" // instant, page: a job of the page may fall due then
	prefixOnce   = "u" // code hash, Job.Key of a submitted job: its seq, and how many follow it
	prefixExpiry = "x" // instant, then the key of a page or a prefix of user keys
)

// present is the value of a key that only needs to exist.
var present = []byte{1}

func numberKey(prefix string, n uint64) string {
	return string(binary.BigEndian.AppendUint64(append(make([]byte, 0, 24), prefix...), n))
}

// numberAt reads the number that numberKey put behind a prefix of that length.
func numberAt(key string, offset int) uint64 {
	return binary.BigEndian.Uint64([]byte(key[offset : offset+8]))
}

func pageKey(number uint64) string { return numberKey(prefixPage, ^number) }

func statePrefix(state State) string { return prefixState + string(rune(state)) }

func timerKey(due instant, number uint64) string {
	return numberKey(numberKey(prefixTimer, uint64(due)), number)
}

func expiryKey(ended instant, subject string) string {
	return numberKey(prefixExpiry, uint64(ended)) + subject
}

func counterValue(n int64) []byte {
	if n == 0 {
		return nil
	}
	return binary.AppendVarint(nil, n)
}

// Counter reads the value of a key that Add maintains.
func Counter(value []byte) int64 {
	n, _ := binary.Varint(value)
	return n
}
