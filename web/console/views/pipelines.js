// The stored pipelines, and one of them.

import { path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { paramsText, relative } from "../lib/format.js";
import { watch } from "../lib/live.js";
import { to } from "../lib/route.js";
import { pipelineActions } from "../parts/actions.js";
import { ago, badge, card, empty, facts, heading, idLink, link, moment, notice } from "../parts/basics.js";
import { loaded } from "../parts/loaded.js";
import { commandHere } from "../parts/stalls.js";
import { pager, pageSize, table } from "../parts/table.js";
import { aside, errorLine, feedTable } from "../parts/work.js";

/** @import {Route} from "../lib/route.js" */

const marks = { queued: "·", running: "…", succeeded: "✓", failed: "✕", cancelled: "–" };

/** @param {Feed[]} runs */
const runStrip = (runs) => h("div.runs", {}, runs.map(({ id, state, created_at }) => {
  const label = `${state}, created ${relative(created_at)}`;
  return h("a", { key: id, href: to("feeds", id), class: state, title: label, "aria-label": label }, marks[state]);
}));

/** @param {List<Pipeline>} page */
function list({ items, next }) {
  if (items.length === 0) return [empty("No pipelines", ["Store one with ", commandHere("apply FILE")]), pager(next)];
  return [table(items, (p) => p.name, [
    ["Pipeline", (p) => [h("a.name", { href: to("pipelines", p.name) }, p.name), aside(p.description), errorLine(p.schedule?.error ?? p.runs[0]?.error)], "wide"],
    ["Schedule", ({ schedule: s }) => s && [h("span.mono", { title: s.timezone }, s.cron), s.paused ? h("div", {}, badge("paused")) : aside(s.next_at && `next ${relative(s.next_at)}`)]],
    ["Watermark", ({ watermark: w }) => w?.value && [h("span.mono", {}, w.value), aside(w.field)]],
    ["Last run", ({ runs: [last] }) => last && [badge(last.state), h("div.aside", {}, ago(last.created_at))]],
    ["History", ({ runs }) => runs.length > 0 && runStrip(runs)],
    ["Actions", pipelineActions, "buttons"],
  ]), pager(next)];
}

/** @param {Route} route */
export const pipelines = ({ query }) => [
  heading("Pipelines", "A run of a pipeline is a feed."),
  h("section.card", {}, loaded(watch(withQuery("v1/pipelines", { runs: 5, limit: pageSize, after: query.after }), 5000), list)),
];

/** @param {Pipeline} p */
function details({ name, schedule: s, watermark: w, runs, definition }) {
  return [
    s?.error && notice("bad", "The last tick could not start a feed", h("p.verbatim", {}, s.error)),
    h("div.pair", { key: "pair" },
      card("Schedule", s
        ? facts({ Cron: h("span.mono", {}, s.cron), "Time zone": s.timezone, "Next tick": s.paused ? badge("paused") : moment(s.next_at) })
        : empty("No schedule", "It runs when it is asked to.")),
      card("Watermark", w
        ? facts({
          Value: w.field ? h("span.mono", {}, w.value ?? "none yet") : "It remembers the files that it has read.",
          Field: w.field, Params: paramsText(w.params), Moved: moment(w.updated_at), "By feed": w.feed && idLink("feeds", w.feed),
        })
        : empty("No watermark", "An incremental pipeline has one for each set of params."))),
    card("Last runs", runs.length ? feedTable(runs) : empty("No runs", "It has not run, or its feeds are past their retention."), link(to("feeds", "", { pipeline: name }), "All its feeds")),
    card("Definition", h("pre", {}, definition)),
  ];
}

/** @param {Route} route */
export function pipeline({ id }) {
  /** @type {import("../lib/live.js").Live<Pipeline>} */
  const live = watch(path`v1/pipelines/${id}?runs=10`);
  const p = live.data;
  return [heading(id, p && [p.description && `${p.description} · `, `Version ${p.version}, stored `, ago(p.updated_at)], p && pipelineActions(p)), loaded(live, details)];
}
