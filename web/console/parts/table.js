// Tables, which become cards on a phone, and their filters and pages.

import { h, submitted } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { currentRoute, here } from "../lib/route.js";
import { button, field, none } from "./basics.js";

/** @import {Content, Shape} from "../lib/dom.js" */

export const pageSize = 50;

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T, index: number) => string | number} key
 * @param {[title: string, cell: (item: T) => Content, style?: "number" | "wide" | "buttons"][]} columns
 */
export function table(items, key, columns) {
  /** @type {(item: T, index: number) => Shape} */
  const row = (item, index) =>
    h("tr", { key: key(item, index) }, columns.map(([title, cell, style]) => {
      const content = cell(item);
      return h("td", { class: content ? style : `${style ?? ""} blank`, "data-title": title }, h("div", {}, content || (style !== "buttons" && none)));
    }));
  const head = columns.map(([title, , style]) => h("th", { scope: "col", class: style }, h("span", {}, title)));
  return h("div.scroll", { key: "table" }, h("table.list", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, items.map(row))));
}

/** The cursor is in the URL, so the browser's Back is the page before. @type {(next: string | null, cursor?: string) => Content} */
export function pager(next, cursor = "after") {
  const later = currentRoute().query[cursor];
  return (later || next) && h("nav.pager", { "aria-label": "Pages" },
    later && h("a.button", { key: "first", href: here({ [cursor]: null }) }, "First page"),
    next && h("a.button", { key: "next", href: here({ [cursor]: next }) }, "Next page"));
}

/** @type {State[]} */
const states = ["queued", "running", "succeeded", "failed", "cancelled"];

/** @param {Record<State, number>} [counts] */
export function stateTabs(counts) {
  const chosen = currentRoute().query.state;
  return h("nav.tabs", { "aria-label": "State" }, [undefined, ...states].map((state) =>
    h("a", { href: here({ state, after: null }), "aria-current": state === chosen && "true" },
      state ?? "all", state && counts && h("span.pill", { class: state === "failed" && counts.failed > 0 && "bad" }, number(counts[state])))));
}

/** @param {Record<string, string>} labels By name in the query. */
export function filters(labels) {
  const { query } = currentRoute();
  const names = Object.keys(labels);
  /** @param {FormData} [fields] */
  const apply = (fields) => location.assign(here({ ...Object.fromEntries(names.map((name) => [name, String(fields?.get(name) ?? "")])), after: null }));
  return h("form.filters", { role: "search", onsubmit: submitted(apply) },
    names.map((name) => field(labels[name], { name, value: query[name] })),
    h("button", {}, "Filter"),
    names.some((name) => query[name]) && button("Clear", () => apply()));
}
