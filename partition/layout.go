package partition

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// layout is a plan in the making. Members are known by their index.
type layout struct {
	members []Member
	copies  int
	weight  float64 // of all members
	zone    []int   // by member
	perZone int     // the most copies of one partition that a zone may hold
	pairs   []pair  // closest first

	owner   []int   // by partition
	holders [][]int // by partition
}

// pair is the rendezvous distance between a partition and a member. It depends
// on no other member, which is why a change of members moves so little.
type pair struct {
	distance          float64
	partition, member int32
}

func newLayout(members []Member, partitions, copies int) *layout {
	l := &layout{
		members: members,
		copies:  copies,
		pairs:   make([]pair, 0, partitions*len(members)),
		owner:   make([]int, partitions),
		holders: make([][]int, partitions),
	}
	zoneSize := make([]int, len(members))
	for m, member := range members {
		l.weight += member.Weight
		zone := slices.IndexFunc(members, func(other Member) bool { return other.Zone == member.Zone })
		l.zone = append(l.zone, zone)
		zoneSize[zone]++

		key := append([]byte(member.ID), 0, 0)
		for p := range partitions {
			binary.BigEndian.PutUint16(key[len(member.ID):], uint16(p))
			// No logarithm: a division rounds the same on every processor.
			l.pairs = append(l.pairs, pair{float64(xxhash.Sum64(key)>>11) / member.Weight, int32(p), int32(m)})
		}
	}
	slices.SortFunc(l.pairs, func(a, b pair) int {
		if a.distance != b.distance {
			return cmp.Compare(a.distance, b.distance)
		}
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.member, b.member))
	})
	for room := 0; room < copies; l.perZone++ {
		for _, size := range zoneSize {
			if size > l.perZone {
				room++
			}
		}
	}
	return l
}

// quota lets each member take its weighted share of some total, rounded down,
// and gives what the rounding leaves to the first members that ask for more.
type quota struct {
	share []float64
	taken []int
	spare int
}

func (l *layout) newQuota(total int) *quota {
	q := &quota{taken: make([]int, len(l.members)), spare: total}
	for _, m := range l.members {
		share := float64(total) * m.Weight / l.weight
		q.share = append(q.share, share)
		q.spare -= int(share)
	}
	return q
}

func (q *quota) take(m int) bool {
	if q.taken[m] >= int(q.share[m]) {
		if q.spare <= 0 || q.taken[m] >= int(math.Ceil(q.share[m])) {
			return false
		}
		q.spare--
	}
	q.taken[m]++
	return true
}

func (l *layout) placeOwners() {
	q := l.newQuota(len(l.owner))
	for _, pair := range l.pairs {
		if p, m := int(pair.partition), int(pair.member); l.holders[p] == nil && q.take(m) {
			l.owner[p] = m
			l.holders[p] = append(make([]int, 0, l.copies), m)
		}
	}
}

// placeReplicas fills within the quota first. Zones and distinct nodes can
// leave gaps that no quota fits; those are filled anyhow, and then levelled.
func (l *layout) placeReplicas() {
	q := l.newQuota(len(l.owner) * l.copies)
	held := newLoads(l.members)
	for _, m := range l.owner {
		q.take(m)
		held.count[m]++
	}
	for _, bounded := range []bool{true, false} {
		for _, pair := range l.pairs {
			p, m := int(pair.partition), int(pair.member)
			if len(l.holders[p]) < l.copies && l.fits(p, m, -1) && (!bounded || q.take(m)) {
				l.holders[p] = append(l.holders[p], m)
				held.count[m]++
			}
		}
	}
	held.level(func(from int, offer func(p, to int)) {
		for p, holders := range l.holders {
			if l.owner[p] == from || !slices.Contains(holders, from) {
				continue
			}
			for to := range l.members {
				if l.fits(p, to, from) {
					offer(p, to)
				}
			}
		}
	}, func(p, from, to int) bool {
		if !l.fits(p, to, from) {
			return false
		}
		l.holders[p][slices.Index(l.holders[p], from)] = to
		return true
	})
}

// fits reports whether m may hold p, once the member `without` no longer does.
func (l *layout) fits(p, m, without int) bool {
	inZone := 0
	for _, holder := range l.holders[p] {
		if holder == m {
			return false
		}
		if holder != without && l.zone[holder] == l.zone[m] {
			inZone++
		}
	}
	return inZone < l.perZone
}
