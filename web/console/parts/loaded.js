// What stands in for data that has not come.

import { serving, watchCluster } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { localTime } from "../lib/format.js";
import { link, notice } from "./basics.js";

/** @import {Content, Shape} from "../lib/dom.js" */

/** @type {(problem: import("../lib/api.js").Problem, title: string, ...more: Content[]) => Shape} */
export function explain(problem, title, ...more) {
  const forbidden = problem.status === 403;
  const shape = notice(
    "bad",
    forbidden ? "You may not do this" : problem.status === 404 ? "Not found" : title,
    h("p.verbatim", {}, problem.message),
    forbidden && h("p", {}, "A token has the role read, submit or full. To use another token, sign out."),
    more,
  );
  return { ...shape, props: { ...shape.props, role: "alert" } };
}

/**
 * Draws data once it is there, and keeps it in view, marked as old, when a later read fails.
 * @template T
 * @param {import("../lib/live.js").Live<T>} live
 * @param {(data: T) => Content} draw
 * @returns {Content}
 */
export function loaded({ data, problem, at }, draw) {
  const cluster = watchCluster();
  if (data) {
    // If the node itself is gone, one banner says so for the whole page.
    return [problem && !cluster.problem && explain(problem, "This is out of date", h("p", {}, `It was read at ${localTime(at)}.`)), draw(data)];
  }
  if (cluster.problem) return h("div.empty", { key: "absent" }, "This could not be read.");
  if (cluster.data && !serving() && problem?.status !== 404) {
    return h("div.empty", { key: "stall" }, h("p", {}, "This waits for ", link("#/", "stalled partitions"), "."));
  }
  return problem ? explain(problem, "This could not be read") : h("div.empty.loading", { key: "loading", "aria-busy": "true" }, "Loading…");
}
