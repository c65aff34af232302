// One feed: its progress, targets, children and violations.

import { path, withQuery } from "../lib/api.js";
import { ended } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { count, number, paramsText, text } from "../lib/format.js";
import { watch } from "../lib/live.js";
import { currentRoute, to } from "../lib/route.js";
import { feedActions, violationActions } from "../parts/actions.js";
import { badge, card, empty, facts, heading, idLink, link, meter, moment, notice, padded, tile } from "../parts/basics.js";
import { loaded } from "../parts/loaded.js";
import { pager, table } from "../parts/table.js";
import { aside, errorLine, feedTable, timeTaken } from "../parts/work.js";

/** @import {Live} from "../lib/live.js" */

const shown = 20;

/** @param {Feed} feed */
function progress(feed) {
  const { progress: p, window: w, state } = feed;
  const share = state === "succeeded" ? 1 : p && p.done / p.total;
  return card("Progress", [
    share !== undefined && padded(h("div.progress", {}, meter("Progress", share, state), h("strong", {}, `${Math.floor(100 * share)}%`))),
    facts({
      Pages: number(feed.pages),
      "Source requests": `${number(feed.requests)} of at most ${number(feed.max_requests)}`,
      Window: w && `${w.from ?? "the start"} to ${w.to ?? "the end"}${w.backfill ? " (a backfill)" : ""}`,
      Started: moment(feed.started_at), Ended: moment(feed.ended_at), "Time taken": timeTaken(feed),
    }),
  ]);
}

/** @param {Feed} feed */
const origin = (feed) => card("Details", facts({
  Pipeline: [link(to("pipelines", feed.pipeline), feed.pipeline), `, version ${feed.version}`],
  Params: paramsText(feed.params),
  [feed.part ? `Part ${feed.part} of` : "Child of"]: feed.parent && idLink("feeds", feed.parent),
  "Replay of": feed.replay_of && idLink("feeds", feed.replay_of),
  "Being replayed by": feed.replayed_by && idLink("feeds", feed.replayed_by),
  "Partition code": feed.partition_code,
  Partition: link(to("partitions", "", { id: feed.partition }), String(feed.partition)),
  Node: feed.node, Created: moment(feed.created_at),
}));

/** @param {Feed} feed */
const targets = (feed) => feed.targets && card("Targets", table(feed.targets, (_, index) => index, [
  ["Target", (t) => [t.kind, aside(t.location), errorLine(t.error)], "wide"],
  ["State", (t) => badge(t.state)],
  ["Filtered", (t) => number(t.records.filtered), "number"],
  ["Rejected", (t) => number(t.records.rejected), "number"],
  ["Pending", (t) => number(t.records.pending), "number"],
  ["Delivered", (t) => number(t.records.delivered), "number"],
]));

/** @param {Feed} feed */
function children({ id, children: c }) {
  if (!c?.total) return null;
  /** @type {Live<List<Feed>>} */
  const page = watch(withQuery("v1/feeds", { parent: id, limit: shown, after: currentRoute().query.children }), 3000);
  return card("Children", loaded(page, ({ items, next }) => [feedTable(items), pager(next, "children")]), [
    h("span.muted", {}, `${number(c.succeeded)} of ${number(c.total)} succeeded`),
    c.failed > 0 && link(to("feeds", "", { parent: id, state: "failed" }), `${number(c.failed)} failed or cancelled`),
  ]);
}

/** @param {Feed} feed */
function violations(feed) {
  const total = feed.violations.reduce((sum, rule) => sum + rule.count, 0);
  if (total === 0) {
    const why = ended(feed) ? "Its rejected records were replayed or dismissed, or are kept by a related feed." : "Its rejected records are under its parts until all are read.";
    return card("Violations", empty("No stored violations", feed.records.rejected > 0 && why));
  }
  /** @type {Live<List<Violation>>} */
  const page = watch(withQuery(path`v1/feeds/${feed.id}/violations`, { limit: shown, after: currentRoute().query.after }), 10_000);
  return card("Violations", [
    padded(h("ul.rules", { "aria-label": `${count(total, "violation")} by rule` }, feed.violations.map((r) =>
      h("li", { key: r.rule }, h("span", {}, r.rule), meter(`Share of ${r.rule}`, r.count / total, "failed"), h("strong", {}, number(r.count)))))),
    loaded(page, ({ items, next }) => [table(items, (v) => v.id, [
      ["Place", ({ position: at }) => [`row ${number(at.row)}`, aside(at.file ?? (at.page ? `page ${number(at.page)}` : ""))]],
      ["Rule", (v) => [v.rule, aside(v.field)]],
      ["Why, and the record", (v) => [h("div.verbatim", {}, v.message), h("code.record", {}, text(v.record))], "wide"],
    ]), pager(next)]),
  ], violationActions(feed, total));
}

/** @param {Feed} feed */
function details(feed) {
  const { read, added, filtered, rejected, pending, delivered } = feed.records;
  const counts = { Read: read, ...(added && { Added: added }), Filtered: filtered, Rejected: rejected, Pending: pending, Delivered: delivered };
  return [
    feed.error && notice(ended(feed) ? "bad" : "warn", ended(feed) ? "Why it failed" : "It is trying again after an error", h("p.verbatim", {}, feed.error)),
    feed.warnings?.map((warning) => notice("warn", warning)),
    h("div.tiles", { key: "tiles" }, Object.entries(counts).map(([label, n]) => tile(label, number(n), { class: label === "Rejected" && n > 0 && "bad" }))),
    h("div.pair", { key: "pair" }, progress(feed), origin(feed)),
    targets(feed), children(feed), violations(feed),
  ];
}

/** @param {import("../lib/route.js").Route} route */
export function feed({ id }) {
  /** @type {Live<Feed>} */
  const live = watch(path`v1/feeds/${id}`, 1000);
  const f = live.data;
  return [heading(f ? [`Feed of ${f.pipeline} `, badge(f.state)] : "Feed", h("span.mono", {}, id), f && feedActions(f)), loaded(live, details)];
}
