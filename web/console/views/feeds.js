// The list of feeds.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { watch } from "../lib/live.js";
import { empty, heading } from "../parts/basics.js";
import { loaded } from "../parts/loaded.js";
import { filters, pager, pageSize, stateTabs } from "../parts/table.js";
import { feedTable } from "../parts/work.js";

/** @param {import("../lib/route.js").Route} route */
export function feeds({ query: { state, pipeline, parent, after } }) {
  /** @type {import("../lib/live.js").Live<List<Feed>>} */
  const page = watch(withQuery("v1/feeds", { state, pipeline, parent, after, limit: pageSize }), 3000);
  const nothing = state || pipeline || parent ? empty("No feeds match") : empty("No feeds", "Run a pipeline, and its feed shows here.");
  return [
    heading("Feeds", "The runs of all pipelines, newest first."),
    h("section.card", {}, stateTabs(), filters({ pipeline: "Pipeline", parent: "Parent feed" }),
      loaded(page, ({ items, next }) => [items.length ? feedTable(items) : nothing, pager(next)])),
  ];
}
