// The list of jobs, and one of them.

import { path, withQuery } from "../lib/api.js";
import { carriesFeed, watchStats } from "../lib/cluster.js";
import { h, submitted } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { watch } from "../lib/live.js";
import { to } from "../lib/route.js";
import { jobActions } from "../parts/actions.js";
import { badge, card, empty, facts, heading, idLink, link, moment, notice } from "../parts/basics.js";
import { loaded } from "../parts/loaded.js";
import { filters, pager, pageSize, stateTabs } from "../parts/table.js";
import { jobTable } from "../parts/work.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const finder = h("form.actions", { onsubmit: submitted((fields) => location.assign(to("jobs", String(fields.get("id")).trim()))) },
  h("input", { name: "id", size: 14, required: true, placeholder: "Job id", "aria-label": "Job id", autocomplete: "off", autocapitalize: "off" }), h("button", {}, "Open"));

/** @param {Route} route */
export function jobs({ query: { state, kind, partition_code, after } }) {
  /** @type {Live<List<Job>>} */
  const page = watch(withQuery("v1/jobs", { state, kind, partition_code, after, limit: pageSize }), 3000);
  /** @param {string | null} next A search of many jobs stops early, with a cursor. */
  function nothing(next) {
    if (next) return empty("No match among the jobs searched so far", "The next page searches older ones.");
    return state || kind || partition_code ? empty("No jobs match") : empty("No jobs", "Submit one with POST /v1/jobs, or run a pipeline.");
  }
  return [
    heading("Jobs", "Newest first, with those that carry feeds.", finder),
    h("section.card", {}, stateTabs(kind || partition_code ? undefined : watchStats().data?.jobs), filters({ kind: "Kind", partition_code: "Partition code" }),
      loaded(page, ({ items, next }) => [items.length ? jobTable(items) : nothing(next), pager(next)])),
  ];
}

/** @param {Job} job */
const details = (job) => [
  job.error && notice(job.state === "failed" ? "bad" : "warn", "Why the last attempt failed", h("p.verbatim", {}, job.error)),
  card("Details", facts({
    Kind: link(to("jobs", "", { kind: job.kind }), job.kind),
    Feed: job.feed && [idLink("feeds", job.feed), carriesFeed(job) && " · the job is retried or cancelled with it"],
    "Partition code": job.partition_code && link(to("jobs", "", { partition_code: job.partition_code }), job.partition_code),
    Partition: link(to("partitions", "", { id: job.partition }), String(job.partition)),
    Node: job.node, Attempts: number(job.attempts), Created: moment(job.created_at), Due: moment(job.due_at), Ended: moment(job.ended_at),
  })),
  job.result != null && card("Result", h("pre", {}, JSON.stringify(job.result, null, 2))),
];

/** @param {Route} route */
export function job({ id }) {
  /** @type {Live<Job>} */
  const live = watch(path`v1/jobs/${id}`);
  return [heading([`Job ${id} `, live.data && badge(live.data.state)], null, live.data && jobActions(live.data)), loaded(live, details)];
}
