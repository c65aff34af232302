package membership

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/serf/serf"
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
