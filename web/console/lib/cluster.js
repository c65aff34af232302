// What every view needs to know of the cluster, and the history that the charts draw.

import { vital, watch } from "./live.js";

/** The charts keep this much. */
const longestHistory = 15 * 60_000;

/** @type {() => import("./live.js").Live<Cluster>} */
export const watchCluster = () => watch(vital);

/** @type {(cluster: Cluster) => Partition[]} */
export const stalled = (cluster) => cluster.partitions.filter((p) => !p.owner);

/** Counts and lists need every partition, so they would only hang during a stall. */
export function serving() {
  const { data } = watchCluster();
  return Boolean(data && !data.partitions.some((p) => p.waits_for));
}

/** @type {{at: number, stats: Stats}[]} */
export const samples = [];

/** @returns {import("./live.js").Live<Stats>} */
export function watchStats() {
  const live = serving() ? watch("v1/stats") : { at: 0 };
  if (live.data && live.at !== samples.at(-1)?.at) {
    samples.push({ at: live.at, stats: live.data });
    while (samples[0].at < live.at - longestHistory) samples.shift();
  }
  return live;
}

/** @param {{state: State}} work */
export const ended = (work) => work.state !== "queued" && work.state !== "running";

/** Such a job changes only with its feed. @param {Job} job */
export const carriesFeed = (job) => job.kind === "feed" || (job.kind.startsWith("feed.") && job.kind !== "feed.hook");
