// The SQL box. A link fills it in, and never runs it.

import { problemOf } from "../lib/api.js";
import { h, submitted } from "../lib/dom.js";
import { count, duration, text } from "../lib/format.js";
import { redraw, watch } from "../lib/live.js";
import { query, writes } from "../lib/query.js";
import { to } from "../lib/route.js";
import { button, card, empty, heading, link, notice } from "../parts/basics.js";
import { ask } from "../parts/dialog.js";
import { explain, loaded } from "../parts/loaded.js";

/** @import {Content} from "../lib/dom.js" */

/** What was typed and answered last. It outlasts a visit to another view. */
const box = { sql: "", link: "", answer: /** @type {Content} */ (null), call: /** @type {AbortController | null} */ (null) };

export function clearSQL() {
  box.call?.abort();
  Object.assign(box, { sql: "", link: "", answer: null });
}

/** @param {unknown} value */
const cell = (value) =>
  h("td", { class: value === null ? "null" : (typeof value === "number" || JSON.isRawJSON(value)) && "number" }, h("div", {}, value === null ? "NULL" : text(value)));

/** @type {(result: import("../lib/query.js").Result, took: string) => Content} */
function answer({ columns, types, rows, end }, took) {
  if (columns.length === 0) return notice("good", `${count(end?.changed ?? 0, "row")} changed in ${took}`);
  const head = columns.map((name, i) => h("th", { scope: "col", class: ["int", "decimal", "float"].includes(types[i]) && "number" }, name, " ", h("small", {}, types[i])));
  const summary = end ? `${count(rows.length, "row")} from ${count(end.partitions, "partition")} in ${took}` : `The first ${count(rows.length, "row")}; gridnode query gives them all`;
  return card("Result", h("div.scroll.result", { tabindex: 0, role: "region", "aria-label": "Rows" },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows.map((row) => h("tr", {}, row.map(cell))))),
    rows.length === 0 && empty("No rows")), h("span.muted", { role: "status" }, summary));
}

/** @param {string} sql */
async function run(sql) {
  const call = (box.call = new AbortController());
  const began = performance.now();
  box.answer = h("div.empty.loading", { "aria-busy": "true" }, "Running…");
  box.link = sql;
  history.replaceState(null, "", to("sql", "", { q: sql }));
  redraw();
  try {
    box.answer = answer(await query(sql, call.signal), duration(performance.now() - began));
  } catch (error) {
    const problem = problemOf(error);
    const doubt = problem.status === 0 && writes(sql) && h("p", {}, "The change may have been made all the same.");
    box.answer = call.signal.aborted ? notice("warn", "Stopped", doubt) : explain(problem, "The query failed", doubt);
  }
  box.call = null;
  redraw();
}

function submit() {
  const { sql } = box;
  if (box.call) return;
  if (!writes(sql)) return void run(sql);
  ask({ title: "Change rows?", body: [h("p", {}, "This cannot be undone."), h("code.record", {}, sql)], verb: "Change rows", destructive: true, change: async () => void run(sql) });
}

/** @param {List<Table>} page */
const tables = ({ items }) => h("div.schemas", {}, items.map(({ name, schema }) =>
  h("details", { key: name }, h("summary", {}, name),
    h("ul", {}, Object.entries(schema).map(([column, type]) => h("li", {}, h("span", {}, column), " ", h("span.muted", {}, type)))),
    link(to("sql", "", { q: `SELECT * FROM "${name.replaceAll('"', '""')}" LIMIT 100` }), "Write a query"))));

/** @param {import("../lib/route.js").Route} route */
export function sql({ query: { q } }) {
  if (q && q !== box.link) box.sql = box.link = q;
  const editor = h("textarea", {
    name: "sql", value: box.sql, required: true, rows: 6, spellcheck: "false", autocapitalize: "off", "aria-label": "SQL",
    placeholder: "SELECT rule, count(*) FROM violations GROUP BY 1",
    oninput: (event) => (box.sql = event.target.value),
    onkeydown: (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form.requestSubmit()),
  });
  return [
    heading("SQL", "Query the grid's tables, and its jobs, feeds and violations."),
    h("div.workbench", {},
      h("div.stack", {},
        h("form.card.editor", { onsubmit: submitted(submit) }, editor, h("footer.actions", {},
          h("span.muted", {}, "Ctrl+Enter runs it"), box.call && button("Stop", () => box.call?.abort()), h("button.primary", { "aria-disabled": box.call && "true" }, "Run"))),
        box.answer),
      card("Tables", loaded(watch("v1/tables?limit=1000", 15_000), tables))),
  ];
}
