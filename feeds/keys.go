package feeds

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gridnode/gridnode/grid"
)

// The keys of this package. All of a feed's are in the feed's partition, and each
// record has one writer, so a page's commit never conflicts with a delivery's.
//
//	pipeline/NAME                 the newest version, in the name's home partition
//	versions/NAME/HASH            beside it: marks a text that has been a version
//	feed/ID/spec                  what was submitted; never changes
//	feed/ID/definition            the text that the feed began with
//	feed/ID/control               retries, cancel and dismissals; written by requests
//	feed/ID/cascade               cursor and counts; written by the feed's job
//	feed/ID/requests              a counter of source requests charged
//	feed/ID/overtaken             the later feed of its code that succeeded
//	feed/ID/target/T              state and counts; written by distribution T
//	feed/ID/block/T/SEQ           an undelivered block
//	feed/ID/violations/GEN/SEQ    a pack of violations
//	feed/ID/replay/REPLAY/SEQ     a pack of the source of its replay
//	feed/ID/sighted/SEQ           the digests of an incremental feed's block, or a page's files
//	feed/ID/body/SEQ              a piece of a pushed body
//	feed/ID/brood/B/SHELF/...     the children that have not yet succeeded
//	feed/ID/children/~ID          lists all its children
//	feed/ID/claim/HASH            the params of the child that writes a file
//	schedule/NAME                 beside the pipeline: its next tick and last feed
//	success/NAME                  beside the pipeline: when a feed of it last succeeded
//	marks/NAME/HASH/...           a watermark and what was seen at it, in a home of their own
//	rate/HASH                     a host's next free turn, in a home of its own
//	feeds/pushed                  a counter of the bytes of the partition's pushed bodies
//	feeds/all/~ID                 lists, newest first; the value is the pipeline's name
//	feeds/open/~ID                those that have neither succeeded nor been cancelled
//	feeds/of/NAME/~ID
//	feeds/code/HASH/ID            the open feeds of a partition code
//	feeds/once/HASH               the feed of an idempotency key
//	feeds/undelivered             a counter of the partition's undelivered bytes
const (
	pipelinePrefix = "pipeline/"
	allPrefix      = "feeds/all/"
	openPrefix     = "feeds/open/"
	undeliveredKey = "feeds/undelivered"
	pushedKey      = "feeds/pushed"
)

func versionKey(name string, text []byte) string {
	return "versions/" + name + "/" + digest(string(text))
}

func ofPipelinePrefix(name string) string { return "feeds/of/" + name + "/" }
func codePrefix(code string) string       { return "feeds/code/" + digest(code) + "/" }
func onceKey(key string) string           { return "feeds/once/" + digest(key) }

// digest has a fixed length, so that no key made of one is a prefix of another.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// feedID is 22 hex digits: 13 of microseconds, 3 of the partition, 6 at random.
// Ids therefore sort by time, and route without a look-up.
type feedID string

var feedIDPattern = regexp.MustCompile(`^[0-9a-f]{22}$`)

func newFeedID(now time.Time, partition int) feedID {
	return feedID(fmt.Sprintf("%013x%03x%06x", now.UnixMicro(), partition, rand.N(1<<24)))
}

func parseFeedID(text string) (feedID, error) {
	if !feedIDPattern.MatchString(text) {
		return "", refuse(grid.ErrNotFound, "there is no feed %q: a feed's id is 22 hex digits", text)
	}
	return feedID(text), nil
}

func (id feedID) partition() int {
	p, _ := strconv.ParseUint(string(id[13:16]), 16, 12)
	return int(p)
}

func (id feedID) time() time.Time {
	micros, _ := strconv.ParseInt(string(id[:13]), 16, 64)
	return time.UnixMicro(micros)
}

// inverted sorts newest first, and is its own inverse.
func (id feedID) inverted() string {
	const up, down = "0123456789abcdef", "fedcba9876543210"
	return strings.Map(func(digit rune) rune { return rune(down[strings.IndexRune(up, digit)]) }, string(id))
}

func (id feedID) prefix() string        { return "feed/" + string(id) + "/" }
func (id feedID) specKey() string       { return id.prefix() + "spec" }
func (id feedID) definitionKey() string { return id.prefix() + "definition" }
func (id feedID) controlKey() string    { return id.prefix() + "control" }
func (id feedID) cascadeKey() string    { return id.prefix() + "cascade" }
func (id feedID) requestsKey() string   { return id.prefix() + "requests" }
func (id feedID) overtakenKey() string  { return id.prefix() + "overtaken" }
func (id feedID) blocksPrefix() string  { return id.prefix() + "block/" }

func (id feedID) sightedPrefix() string  { return id.prefix() + "sighted/" }
func (id feedID) childrenPrefix() string { return id.prefix() + "children/" }
func (id feedID) bodyPrefix() string     { return id.prefix() + "body/" }
func (id feedID) uploadOverKey() string  { return id.prefix() + "upload-over" }

func (id feedID) targetKey(target int) string { return id.prefix() + "target/" + strconv.Itoa(target) }

func (id feedID) blockPrefix(target int) string {
	return id.blocksPrefix() + strconv.Itoa(target) + "/"
}

func (id feedID) blockKey(target int, seq uint64) string {
	return id.blockPrefix(target) + seqText(seq)
}

func (id feedID) violationsPrefix(generation int) string {
	return id.prefix() + "violations/" + strconv.Itoa(generation) + "/"
}

func seqText(seq uint64) string { return fmt.Sprintf("%010x", seq) }

// A feed's jobs are named by Job.Key, so that the change which creates the
// feed's keys can create its job too.
func (id feedID) job() grid.Ref        { return grid.Ref{Key: "feed:" + string(id)} }
func (id feedID) cleanupJob() grid.Ref { return grid.Ref{Key: id.job().Key + ":cleanup"} }
func (id feedID) endingJob() grid.Ref  { return grid.Ref{Key: id.job().Key + ":ending"} }
func (id feedID) sweepJob() grid.Ref   { return grid.Ref{Key: id.job().Key + ":sweep"} }

func (id feedID) distribution(target int) grid.Ref {
	return grid.Ref{Key: id.job().Key + ":" + strconv.Itoa(target)}
}
