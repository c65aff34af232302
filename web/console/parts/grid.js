// The partitions as a grid. A cell has its owner's mark as well as its colour.

import { h } from "../lib/dom.js";
import { count, number, some } from "../lib/format.js";
import { to } from "../lib/route.js";

const byName = new Intl.Collator("en", { numeric: true }).compare;
const longestMark = 3;

/** @typedef {Map<string, {mark: string, "--hue": number}>} Owners */

/** The names if they fit in a cell, else the numbers that they end in, else new numbers. @param {string[]} names */
function marksOf(names) {
  const endings = names.map((name) => /\d+$/.exec(name)?.[0] ?? "");
  const usable = [names, endings].find((marks) => new Set(marks).size === marks.length && marks.every((mark) => mark && mark.length <= longestMark));
  return usable ?? names.map((_, i) => String(i + 1));
}

/** @type {(cluster: Cluster) => Owners} */
export function ownersOf(cluster) {
  const names = [...new Set(cluster.nodes.map((node) => node.name))].sort(byName);
  const marks = marksOf(names);
  // Steps of the golden ratio keep neighbours apart. Reds are left to stalls.
  return new Map(names.map((name, i) => [name, { mark: marks[i], "--hue": Math.round(85 + ((0.76 + i * 0.618) % 1) * 245) }]));
}

/** @type {(owners: Owners, name: string) => import("../lib/dom.js").Shape} */
export const swatch = (owners, name) => h("span.swatch", { "--hue": owners.get(name)?.["--hue"], "aria-hidden": "true" }, owners.get(name)?.mark);

/** @param {Partition[]} partitions */
export const partitionList = (partitions) => `partition${partitions.length === 1 ? "" : "s"} ${some(partitions.map((p) => p.id))}`;

/** @param {Partition} p */
export const condition = (p) => (p.waits_for ? `stalled, waiting for ${p.waits_for.join(", ")}` : p.owner ? p.move : "electing an owner");

/** The grid is one tab stop, and arrows move within it. @param {KeyboardEvent} event */
function steer(event) {
  const grid = /** @type {HTMLElement} */ (event.currentTarget);
  const cells = [...grid.querySelectorAll("a")];
  const at = cells.findIndex((cell) => cell === event.target);
  const columns = cells.filter((cell) => cell.offsetTop === cells[0].offsetTop).length;
  /** @type {Record<string, number>} */
  const moves = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: cells.length - 1 };
  const next = cells[moves[event.key]];
  if (!next || event.altKey) return;
  event.preventDefault();
  next.focus();
}

/** @param {FocusEvent} event */
function takeTabStop(event) {
  const cell = /** @type {HTMLElement} */ (event.currentTarget);
  for (const other of cell.parentElement?.querySelectorAll("a") ?? []) other.tabIndex = other === cell ? 0 : -1;
}

/**
 * @param {Cluster} cluster
 * @param {{partition?: string, node?: string}} [chosen]
 */
export function partitionGrid(cluster, chosen = {}) {
  const owners = ownersOf(cluster);
  const cells = cluster.partitions.map((p) => {
    const owner = owners.get(p.owner ?? "");
    const label = [`Partition ${p.id}`, p.owner && `owned by ${p.owner}`, condition(p)].filter(Boolean).join(", ");
    const faded = chosen.node && p.owner !== chosen.node;
    return h("a.cell", {
      href: to("partitions", "", { id: p.id, node: chosen.node }), title: label, "aria-label": label, "aria-current": String(p.id) === chosen.partition && "true",
      class: `${p.owner ? (p.move ? "moving" : "") : p.waits_for ? "stalled" : "electing"} ${faded ? "faded" : ""}`,
      "--hue": owner?.["--hue"], tabindex: p.id === 0 ? 0 : -1, onfocus: takeTabStop,
    }, h("small", {}, String(p.id)), owner?.mark ?? (p.waits_for ? "!" : "?"));
  });
  const shares = Map.groupBy(cluster.partitions, (p) => p.owner);
  const legend = [...owners.keys()].filter((name) => shares.has(name)).map((name) =>
    h("a", { key: name, href: to("partitions", "", { node: name === chosen.node ? null : name }), "aria-current": name === chosen.node && "true" },
      swatch(owners, name), owners.get(name)?.mark === name ? h("span.unseen", {}, name) : name, " ", h("span.muted", {}, `owns ${number(shares.get(name)?.length ?? 0)}`)));
  /** @type {(style: string, mark: string, test: (p: Partition) => unknown) => import("../lib/dom.js").Content} */
  const sign = (style, mark, test) => cluster.partitions.some(test) &&
    h("span", { key: style }, h("span.swatch", { class: style, "aria-hidden": "true" }, mark), `${cluster.partitions.filter(test).length} ${style}`);
  return [
    h("div.grid", { role: "group", "aria-label": `${count(cells.length, "partition")}; arrow keys move`, onkeydown: steer }, cells),
    h("div.legend", { class: legend.length > 8 && "long" }, sign("stalled", "!", (p) => p.waits_for), sign("electing", "?", (p) => !p.owner && !p.waits_for), sign("moving", "", (p) => p.move), legend),
  ];
}
