package membership

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/gridnode/gridnode/partition"
)

// All tags share 512 bytes, hence the short keys and the raw bitmap.
const numbersFormat = "%d %d %d %g %d %d %t %t"

func serfName(m Member) string { return m.ID + "." + strconv.FormatUint(m.Boot, 10) }

func toTags(m Member) map[string]string {
	return map[string]string{
		"c": m.Cluster,
		"n": m.Name,
		"z": m.Zone,
		"p": m.Peer,
		"h": m.HTTP,
		"s": string(m.Serves),
		"#": fmt.Sprintf(numbersFormat, m.Protocol, m.Revision, m.Epoch, m.Weight, m.Replicas, m.Phase, m.Drained, m.DiskLow),
	}
}

// checkRoom refuses a member whose tags could outgrow Serf's bound, after which its news would not spread.
func checkRoom(m Member) error {
	const idBytes, perTag = 16, 5 // a key and the lengths, as msgpack
	m.Cluster, m.Serves = strings.Repeat("0", idBytes), NewBitmap(partition.Max)
	m.Revision, m.Epoch = math.MaxUint32, math.MaxUint32
	size := 2
	for _, value := range toTags(m) {
		size += perTag + len(value)
	}
	if over := size - memberlist.MetaMaxSize; over > 0 {
		return fmt.Errorf("the node's name, zone, weight and addresses are together %d bytes too long for gossip", over)
	}
	return nil
}

func fromSerf(from serf.Member) (Member, error) {
	tags := from.Tags
	m := Member{Cluster: tags["c"], Name: tags["n"], Zone: tags["z"], Peer: tags["p"], HTTP: tags["h"], Gossip: addressOf(from)}
	if tags["s"] != "" {
		m.Serves = Bitmap(tags["s"])
	}
	id, boot, _ := strings.Cut(from.Name, ".")
	m.ID = id
	_, err := fmt.Sscanf(boot+" "+tags["#"], "%d "+numbersFormat, &m.Boot, &m.Protocol, &m.Revision, &m.Epoch, &m.Weight, &m.Replicas, &m.Phase, &m.Drained, &m.DiskLow)
	if err != nil {
		return m, fmt.Errorf("the gossip member %s at %s is not a gridnode", from.Name, m.Gossip)
	}
	return m, nil
}
