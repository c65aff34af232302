// The grid, one partition of it, and the moves under way.

import { watchCluster } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { badge, card, empty, facts, heading, padded } from "../parts/basics.js";
import { condition, ownersOf, partitionGrid, partitionList, swatch } from "../parts/grid.js";
import { loaded } from "../parts/loaded.js";
import { stallNotice } from "../parts/stalls.js";
import { table } from "../parts/table.js";

/** @type {(cluster: Cluster, p?: Partition) => import("../lib/dom.js").Shape} */
function details(cluster, p) {
  if (!p) return card("Partition", empty("None chosen", "Choose a cell to see where its copies are, or a node to see what it owns."));
  const owners = ownersOf(cluster);
  /** @param {string} name */
  const holder = (name) => h("div.named", {}, swatch(owners, name), name, badge(cluster.nodes.find((node) => node.name === name)?.state ?? "unknown"));
  return card(`Partition ${p.id}`, facts({ State: condition(p) ?? "served", Owner: p.owner && holder(p.owner), "Voting copies": p.replicas.map(holder) }));
}

/** @param {Cluster} cluster */
function moves(cluster) {
  const steps = [...Map.groupBy(cluster.partitions.filter((p) => p.move), (p) => p.move ?? "")];
  return card("Moves", steps.length === 0
    ? empty("Nothing is moving", cluster.settled ? "Every partition is where the plan puts it." : "The cluster has not reached its plan yet.")
    : table(steps, ([step]) => step, [
      ["Step", ([step, moving]) => [step, h("div.aside", {}, partitionList(moving))], "wide"],
      ["Partitions", ([, moving]) => number(moving.length), "number"],
    ]));
}

/** @param {import("../lib/route.js").Route} route */
export const partitions = ({ query }) => [
  heading("Partitions", "Each has one owner, which runs its jobs, and copies on other nodes."),
  loaded(watchCluster(), (cluster) => [
    stallNotice(cluster),
    h("div.board", { key: "board" },
      card("Owners", padded(partitionGrid(cluster, { partition: query.id, node: query.node }))),
      h("div.stack", {}, details(cluster, cluster.partitions.find((p) => String(p.id) === query.id)), moves(cluster))),
  ]),
];
