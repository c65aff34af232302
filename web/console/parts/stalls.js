// What is wrong with the cluster itself, and what to do about it.

import { session } from "../lib/api.js";
import { serving, stalled } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { count, some } from "../lib/format.js";
import { command, link, notice } from "./basics.js";
import { partitionList } from "./grid.js";

const shownCauses = 6;

/** A command line that calls the node which served this page. @param {string} words */
export const commandHere = (words) => command(`gridnode ${words} --url ${location.origin + location.pathname.replace(/\/$/, "")}`);

/** @param {Cluster} cluster */
export function stallNotice(cluster) {
  const ownerless = stalled(cluster);
  const stuck = ownerless.filter((p) => p.waits_for);
  if (stuck.length === 0) {
    return ownerless.length > 0 && notice("warn", `Electing an owner for ${count(ownerless.length, "partition")}`, h("p", {}, "This takes a few seconds at most."));
  }
  const causes = [...Map.groupBy(stuck, (p) => p.waits_for?.toSorted().join(", "))];
  return notice("bad", `${count(stuck.length, "partition")} stalled without a majority`,
    h("ul", {},
      causes.slice(0, shownCauses).map(([nodes, waiting]) => h("li", {}, "Waiting for ", h("b", {}, nodes), `: ${partitionList(waiting)}`)),
      causes.length > shownCauses && h("li", {}, `In all, these nodes are needed: ${some([...new Set(stuck.flatMap((p) => p.waits_for ?? []))].sort(), Infinity)}`)),
    h("p", {}, "Start those nodes again, each with its data folder, and nothing is lost."),
    h("p", {}, "Only if their disks are gone for good, rebuild from the survivors. That may lose the last writes", session.token && ", and needs a token of the full role", ":"),
    commandHere("recover"));
}

/** @param {Cluster} cluster */
export function failedNodesNotice(cluster) {
  const failed = cluster.nodes.filter((node) => node.state === "failed");
  const holding = failed.some((node) => node.holds > 0);
  const repair = serving() && "Otherwise, once --repair-after has passed, the copies are rebuilt on nodes that lack them. ";
  return failed.length > 0 && notice(holding ? "bad" : "warn", `${count(failed.length, "node")} failed: ${some(failed.map((node) => node.name))}`,
    h("p", {}, holding ? ["Partitions are short of copies. Start each again with its data folder. ", repair] : "No partition has a copy there any more. ",
      link("#/nodes", "See the nodes")));
}

/** @param {Cluster} cluster */
export function diskNotice(cluster) {
  const full = cluster.nodes.filter((node) => node.disk_low).map((node) => node.name);
  return full.length > 0 && notice("bad", `The disk is nearly full on ${some(full)}`, h("p", {}, "New work is refused there until space is freed or the disk is enlarged."));
}
