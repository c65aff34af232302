// What is wrong, worst first, and then how the cluster is doing.

import { withQuery } from "../lib/api.js";
import { carriesFeed, serving, stalled, watchCluster, watchStats } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { watch } from "../lib/live.js";
import { to } from "../lib/route.js";
import { ago, card, heading, link, notice, padded, tile } from "../parts/basics.js";
import { charts } from "../parts/charts.js";
import { partitionGrid } from "../parts/grid.js";
import { loaded } from "../parts/loaded.js";
import { diskNotice, failedNodesNotice, stallNotice } from "../parts/stalls.js";
import { errorLine, feedTable, jobTable } from "../parts/work.js";

/** @import {Live} from "../lib/live.js" */

const shown = 5;
const slowly = 5000;

/** @returns {Live<Pipeline[]>} */
function watchPipelines() {
  /** @type {Pipeline[]} */
  const all = [];
  for (let after = ""; ; ) {
    /** @type {Live<List<Pipeline>>} */
    const page = watch(withQuery("v1/pipelines", { runs: 1, after }), slowly);
    all.push(...(page.data?.items ?? []));
    if (!page.data?.next || page.problem) return { ...page, data: page.data && all };
    after = page.data.next;
  }
}

/** @param {Pipeline[]} pipelines */
function pipelineNotice(pipelines) {
  const broken = pipelines.filter((p) => p.schedule?.error || p.runs[0]?.state === "failed");
  return broken.length > 0 && notice("bad", `The last run of ${count(broken.length, "pipeline")} failed`,
    h("ul", {}, broken.slice(0, shown).map(({ name, schedule, runs: [last] }) =>
      h("li", { key: name }, link(to("pipelines", name), name), " ",
        schedule?.error ? ["could not start", errorLine(schedule.error)] : ["failed ", ago(last.ended_at), " · ", link(to("feeds", last.id), "Open the feed"), errorLine(last.error)]))),
    broken.length > shown && h("p", {}, `And ${broken.slice(shown).map((p) => p.name).join(", ")}.`));
}

/** @param {Stats} stats */
function failedWork(stats) {
  // A feed fails with its job, so without a failed job there is nothing to look for.
  if (stats.jobs.failed === 0) return null;
  /** @type {Live<List<Feed>>} */
  const feeds = watch(`v1/feeds?state=failed&limit=${shown}`, slowly);
  /** @type {Live<List<Job>>} */
  const jobs = watch("v1/jobs?state=failed&limit=100", slowly);
  const own = jobs.data?.items.filter((job) => !carriesFeed(job)).slice(0, shown);
  return [
    feeds.data?.items.length !== 0 && card("Failed feeds", loaded(feeds, ({ items }) => feedTable(items)), link(to("feeds", "", { state: "failed" }), "All failed feeds")),
    own?.length !== 0 && card("Failed jobs", loaded(jobs, () => jobTable(own ?? [])), link(to("jobs", "", { state: "failed" }), "All failed jobs")),
  ];
}

/** @type {(cluster: Cluster, stats?: Stats) => import("../lib/dom.js").Shape} */
function tiles(cluster, stats) {
  const members = cluster.nodes.filter((node) => node.state !== "left");
  const up = members.filter((node) => node.state !== "failed").length;
  const { length } = cluster.partitions;
  const owned = length - stalled(cluster).length;
  /** @type {(label: string, state: State) => import("../lib/dom.js").Shape} */
  const jobs = (label, state) =>
    tile(label, stats ? number(stats.jobs[state]) : "–", { href: to("jobs", "", { state }), class: state === "failed" && Boolean(stats?.jobs.failed) && "bad" });
  return h("div.tiles", { key: "tiles" },
    tile("Nodes up", `${up} of ${members.length}`, { href: "#/nodes", class: up < members.length && "bad" }),
    tile("Partitions served", `${owned} of ${length}`, { href: "#/partitions", class: owned < length && "bad" }),
    jobs("Jobs queued", "queued"), jobs("Running", "running"), jobs("Succeeded", "succeeded"), jobs("Failed", "failed"));
}

/** @param {Cluster} cluster */
function draw(cluster) {
  const stats = watchStats();
  const pipelines = serving() ? watchPipelines() : { at: 0 };
  const faults = [stallNotice(cluster), failedNodesNotice(cluster), diskNotice(cluster), pipelines.data && pipelineNotice(pipelines.data)].filter(Boolean);
  const failed = stats.data?.jobs.failed ?? 0;
  // All is well only if all of it is known to be.
  const unknown = [watchCluster(), stats, pipelines].find((live) => !live.data || live.problem);
  const verdict = failed > 0
    ? notice("warn", `${count(failed, "failed job")} to retry or cancel`, h("p", {}, "The cluster itself is sound."))
    : notice("good", "Nothing needs attention", h("p", {}, cluster.settled ? "Every partition is in its place, and no work has failed." : "Partitions are moving to their planned nodes, and are served meanwhile."));
  return [
    h("div.stack", { key: "verdict", id: "verdict" }, faults, unknown ? serving() && loaded(/** @type {Live<unknown>} */ (unknown), () => null) : faults.length === 0 && verdict),
    tiles(cluster, stats.data),
    stats.data && failedWork(stats.data),
    h("div.board", { key: "board" }, card("Partitions", padded(partitionGrid(cluster)), link("#/partitions", "Details")), serving() && h("div.stack.charts", {}, charts())),
  ];
}

export function overview() {
  const cluster = watchCluster();
  return [heading("Overview", cluster.data && ["Cluster ", h("span.mono", {}, cluster.data.id)]), loaded(cluster, draw)];
}
