// Jobs and feeds as rows.

import { carriesFeed } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { duration, number, paramsText } from "../lib/format.js";
import { to } from "../lib/route.js";
import { feedActions, jobActions } from "./actions.js";
import { ago, badge, idLink, link, meter } from "./basics.js";
import { table } from "./table.js";

/** @param {string | null | undefined} error */
export const errorLine = (error) => error && h("div.error", { title: error }, error);

/** @param {string | false | null | undefined} words */
export const aside = (words) => words && h("div.aside", {}, words);

/** @param {Feed} feed */
export const timeTaken = ({ started_at, ended_at }) => started_at && duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));

/** @param {Job[]} jobs */
export const jobTable = (jobs) => table(jobs, (job) => job.id, [
  ["Job", (job) => idLink("jobs", job.id)],
  ["State", (job) => badge(job.state)],
  ["Kind", (job) => [job.kind, aside(job.partition_code), errorLine(job.error)], "wide"],
  ["Attempts", (job) => number(job.attempts), "number"],
  ["Node", (job) => job.node],
  ["Created", (job) => ago(job.created_at)],
  ["Actions", (job) => (job.feed && carriesFeed(job) ? link(to("feeds", job.feed), "Open the feed") : jobActions(job)), "buttons"],
]);

/** @param {Feed[]} feeds */
export const feedTable = (feeds) => table(feeds, (feed) => feed.id, [
  ["Feed", (feed) => idLink("feeds", feed.id)],
  ["State", ({ state, progress }) => [badge(state), state === "running" && progress && meter("Progress", progress.done / progress.total)]],
  ["Pipeline", (feed) => [
    link(to("pipelines", feed.pipeline), feed.pipeline),
    aside([feed.part && `part ${feed.part}`, feed.replay_of && "replay", paramsText(feed.params)].filter(Boolean).join(" · ")),
    errorLine(feed.error),
  ], "wide"],
  ["Delivered", (feed) => number(feed.records.delivered), "number"],
  ["Rejected", (feed) => number(feed.records.rejected), "number"],
  ["Created", (feed) => [ago(feed.created_at), aside(feed.ended_at && feed.started_at && `took ${timeTaken(feed)}`)]],
  ["Actions", (feed) => feedActions(feed).some(Boolean) && feedActions(feed), "buttons"],
]);
