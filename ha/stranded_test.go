package ha

import (
	"errors"
	"path/filepath"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gridnode/gridnode/ha/raftlog"
	"github.com/gridnode/gridnode/partition"
)

// The owner has committed the other voter's demotion and sent it one more entry,
// and has then lost that entry, and its own note of the commit, with its power.
func TestADemotedReplicaWithTheLongerLogBlocksNoElection(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Partitions = 1 }
		c.grow(2)
		c.writeAll("n1")
		c.verify()
		n2 := c.node("n2")
		line, err := ask(t.Context(), n2.loop, func() lineup { return n2.loop.group(0).lineup })
		demotion, marshalErr := proto.Marshal(line.change(partition.Demote, n2.self.ID, seen{}))
		if err := errors.Join(err, marshalErr); err != nil {
			t.Fatal(err)
		}
		c.kill("n1", "n2")
		for _, name := range []string{"n1", "n2"} {
			log, err := raftlog.Open(raftlog.Disk, filepath.Join(c.dirs[name], "log"), true)
			if err != nil {
				t.Fatal(err)
			}
			p := log.Partition(0)
			state, index := p.State(), p.Last()+1
			p.Append([]*pb.Entry{{Index: &index, Term: &state.Term, Type: pb.EntryConfChangeV2.Enum(), Data: demotion}})
			if name == "n2" {
				p.Append([]*pb.Entry{{Index: new(index + 1), Term: &state.Term}})
				p.SetHardState(state.Term, state.Vote, index)
			}
			if err := errors.Join(log.Take().Write(), log.Close()); err != nil {
				t.Fatal(err)
			}
		}
		c.start("n1", "n2")
		c.writeAll("n1")
		c.verify()
	})
}
