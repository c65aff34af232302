package api

// Cluster is who is in the cluster and who holds what.
type Cluster struct {
	ID         string      `json:"id"`
	Settled    bool        `json:"settled" doc:"Every partition's owner and voting replicas are the planned ones."`
	Nodes      []Node      `json:"nodes" nullable:"false"`
	Partitions []Partition `json:"partitions" nullable:"false"`
}

// Node is one member of the cluster.
type Node struct {
	ID      string  `json:"id"`
	Name    string  `json:"name"`
	HTTP    string  `json:"http" doc:"Where its API is: HOST:PORT, after https:// if it serves that."`
	State   string  `json:"state" enum:"alive,leaving,left,failed"`
	Gossip  string  `json:"gossip" doc:"The address to give to --join."`
	Zone    string  `json:"zone,omitzero"`
	Weight  float64 `json:"weight"`
	Owns    int     `json:"owns" doc:"How many partitions the node owns."`
	Holds   int     `json:"holds" doc:"Of how many it keeps a copy."`
	DiskLow bool    `json:"disk_low,omitzero" doc:"Its disk is so full that new work is refused."`
}

// Partition says where one partition is. It names nodes by their names.
type Partition struct {
	ID       int      `json:"id"`
	Owner    Text     `json:"owner" nullable:"true"`
	Replicas []string `json:"replicas" nullable:"false" doc:"The nodes whose copies vote, the owner among them."`
	Move     string   `json:"move,omitzero" doc:"The step under way, if the partition is not yet where the plan puts it."`
	WaitsFor []string `json:"waits_for,omitempty" doc:"The nodes that a stalled partition needs back."`
}

// Health is the reply of /healthz and /readyz.
type Health struct {
	Status string `json:"status" enum:"ok"`
	Node   string `json:"node" doc:"The id of the node that answers, as in /v1/cluster."`
}

// Departure answers a drain, once the node has handed everything over.
type Departure struct {
	Node     string `json:"node"`
	KeepDisk bool   `json:"keep_disk" doc:"True if no node stayed, so that the data folder is still needed."`
}

// Recovery is what a recovery did.
type Recovery struct {
	Dead    []string `json:"dead" nullable:"false" doc:"The nodes declared dead for good."`
	Rebuilt []int    `json:"rebuilt" nullable:"false" doc:"Partitions rebuilt from a survivor. They may have lost their last writes."`
	Emptied []int    `json:"emptied" nullable:"false" doc:"Partitions of which no copy survived."`
}
