// The buttons that change jobs, feeds, pipelines and nodes.

import { once, path, post, read, request, withQuery } from "../lib/api.js";
import { carriesFeed, ended } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { count, number, text } from "../lib/format.js";
import { to } from "../lib/route.js";
import { button, field } from "./basics.js";
import { act, ask } from "./dialog.js";

/** @param {string} sentence */
const p = (sentence) => h("p", {}, sentence);

/** @param {Job} job */
export function jobActions(job) {
  const { id, state } = job;
  const retry = () => act(() => post(path`v1/jobs/${id}/retry`).then(() => `Job ${id} is queued again`));
  const cancel = () => ask({
    title: `Cancel job ${id}?`, verb: "Cancel job", destructive: true,
    body: p("It is stopped if it runs, and no longer holds up the jobs of its partition code."),
    change: () => post(path`v1/jobs/${id}/cancel`).then(() => `Job ${id} is cancelled`),
  });
  return !carriesFeed(job) && state !== "succeeded" && [
    ended(job) && button("Retry", retry, { "aria-label": `Retry job ${id}` }),
    state !== "cancelled" && button("Cancel", cancel, { "aria-label": `Cancel job ${id}` }),
  ];
}

/** @param {Feed} feed */
export function feedActions({ id, state, pipeline, part, requests, max_requests }) {
  const retry = () => ask({
    title: `Retry this feed of ${pipeline}?`, verb: "Retry feed",
    body: [
      p("It resumes at the page that failed, and accepts the violations so far."),
      field("Raise the cap on source requests", { name: "cap", type: "number", min: 1, max: Number.MAX_SAFE_INTEGER }, `It has used ${number(requests)} of ${number(max_requests)}.`),
      field("Even if a later feed has run", { name: "force", type: "checkbox" }, "Older data may then overwrite newer."),
    ],
    change: (fields) => post(path`v1/feeds/${id}/retry`, { max_requests: Number(fields.get("cap")), force: fields.has("force") }).then(() => "The feed is resuming"),
  });
  const cancel = () => ask({
    title: `Cancel this feed of ${pipeline}?`, verb: "Cancel feed", destructive: true,
    body: p("The feed and its children stop for good, and records not yet delivered are dropped. A cancelled feed cannot be retried."),
    change: () => post(path`v1/feeds/${id}/cancel`).then(() => "The feed is cancelled"),
  });
  return [
    state === "failed" && button("Retry", retry, { "aria-label": `Retry feed ${id}` }),
    state !== "succeeded" && state !== "cancelled" && !part && button("Cancel", cancel, { "aria-label": `Cancel feed ${id}` }),
  ];
}

/** @type {(feed: Feed, total: number) => import("../lib/dom.js").Content} */
export function violationActions(feed, total) {
  const { id } = feed;
  /** A link could not carry the token. @param {string} format */
  const download = (format) => act(async () => {
    const file = await (await request(path`v1/feeds/${id}/violations/export?format=${format}`)).blob();
    const anchor = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `violations-${id}.${format}` });
    anchor.click();
    URL.revokeObjectURL(anchor.href);
    return `Exported ${anchor.download}`;
  });
  const replay = (headers = once()) => ask({
    title: "Replay violations?", verb: "Replay violations",
    body: [
      p(`They go through the newest version of ${feed.pipeline} to its targets, as a new feed.`),
      field("A corrected export", { name: "file", type: "file", accept: ".csv,.xlsx,.jsonl" }, `With a file, only its rows are replayed. Without one, all ${number(total)} are.`),
      field("Even after a cancelled replay", { name: "force", type: "checkbox" }, "What that one delivered may then be delivered twice."),
    ],
    async change(fields) {
      const body = /** @type {File} */ (fields.get("file"));
      const query = { format: body.name.split(".").pop()?.toLowerCase(), force: String(fields.has("force")) };
      const started = await read(withQuery(path`v1/feeds/${id}/replay`, query), { method: "POST", body, headers });
      location.assign(to("feeds", started.id));
      return "The replay has started";
    },
  });
  const dismiss = () => ask({
    title: `Dismiss ${count(total, "violation")}?`, verb: "Dismiss violations", destructive: true,
    body: p("Their records are deleted, and can be neither exported nor replayed afterwards."),
    change: () => post(path`v1/feeds/${id}/dismiss`).then(() => "The violations are dismissed"),
  });
  const formats = Object.entries({ csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" });
  return [
    h("span.group", { role: "group", "aria-label": "Export" }, h("span.muted", {}, "Export"), formats.map(([format, label]) => button(label, () => download(format)))),
    ended(feed) && !feed.replayed_by && [!feed.part && button("Replay", () => replay()), button("Dismiss", dismiss)],
  ];
}

/** @param {Pipeline} pipeline */
export function pipelineActions({ name, schedule, source, params = [] }) {
  const run = (headers = once()) => ask({
    title: `Run ${name} now?`, verb: "Start feed",
    body: [
      p("A new feed reads its source and writes to its targets."),
      params.map((param) => field(
        param.name, { name: param.name, required: param.required, placeholder: "default" in param && text(param.default) },
        [param.type, param.required ? "required" : "optional", param.description].filter(Boolean).join(" · "),
      )),
    ],
    async change(fields) {
      const given = Object.fromEntries([...fields].filter(([, value]) => value !== ""));
      location.assign(to("feeds", (await post("v1/feeds", { pipeline: name, params: given }, headers)).id));
      return "The feed has started";
    },
  });
  const [verb, outcome] = schedule?.paused ? ["Resume", "resumed"] : ["Pause", "paused"];
  const toggle = () => act(() => post(path`v1/pipelines/${name}/${verb.toLowerCase()}`).then(() => `The schedule of ${name} is ${outcome}`));
  return [
    schedule && button(verb, toggle, { key: "schedule", "aria-label": `${verb} ${name}` }),
    source !== "push" && button("Run now", () => run(), { "aria-label": `Run now: ${name}` }),
  ];
}

/** @type {(node: Member, servesPage: boolean) => import("../lib/dom.js").Content} */
export function nodeActions(node, servesPage) {
  const drain = () => ask({
    title: `Drain ${node.name}?`, verb: "Drain node", destructive: true,
    body: [
      p(`It finishes its running jobs, hands over ${count(node.owns, "partition")} and its other copies, leaves the cluster for good and exits.`),
      servesPage && p("This node serves this page. Open the console on another node afterwards."),
    ],
    change: () => post(path`v1/nodes/${node.id}/drain`).then(() => `${node.name} is draining`),
  });
  return node.state === "alive" && button("Drain", drain, { "aria-label": `Drain ${node.name}` });
}
