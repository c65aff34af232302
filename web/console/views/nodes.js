// The members of the cluster.

import { watchCluster } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { number, text } from "../lib/format.js";
import { watch } from "../lib/live.js";
import { to } from "../lib/route.js";
import { nodeActions } from "../parts/actions.js";
import { badge, heading, link } from "../parts/basics.js";
import { ownersOf, swatch } from "../parts/grid.js";
import { loaded } from "../parts/loaded.js";
import { table } from "../parts/table.js";

const worstFirst = ["failed", "leaving", "alive", "left"];

/** @param {Cluster} cluster */
function draw(cluster) {
  const self = watch("healthz", 30_000).data?.node;
  const owners = ownersOf(cluster);
  const names = [...owners.keys()];
  const members = cluster.nodes.toSorted((a, b) => worstFirst.indexOf(a.state) - worstFirst.indexOf(b.state) || names.indexOf(a.name) - names.indexOf(b.name));
  return h("section.card", {}, table(members, (node) => node.id, [
    ["Node", (node) => h("div.named", {}, swatch(owners, node.name), link(to("partitions", "", { node: node.name }), node.name), node.id === self && h("span.pill", {}, "serves this page")), "wide"],
    ["State", (node) => [badge(node.state), node.disk_low && [" ", h("span.badge.bad", {}, "disk low")]]],
    ["Owns", (node) => number(node.owns), "number"],
    ["Copies", (node) => number(node.holds), "number"],
    ["Weight", (node) => text(node.weight), "number"],
    ["Zone", (node) => node.zone],
    ["HTTP", (node) => node.http && h("span.mono", {}, node.http)],
    ["Gossip", (node) => node.gossip && h("span.mono", {}, node.gossip)],
    ["Actions", (node) => nodeActions(node, node.id === self), "buttons"],
  ]));
}

export const nodes = () => [heading("Nodes", "To add one, start it with --join and any gossip address below."), loaded(watchCluster(), draw)];
