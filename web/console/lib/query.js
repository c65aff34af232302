// Runs SQL, and stops reading once the page has all that it can show.

import { once, parse, Problem, request } from "./api.js";

const mostRows = 1000;
const mostCells = 50_000;
const mostCharacters = 20_000_000;

/** @typedef {{columns: string[], types: string[], rows: unknown[][], end?: QueryEnd}} Result Without `end`, there were more rows. */

/** Whether to ask first. The node decides what a token may do. @param {string} sql */
export function writes(sql) {
  const words = sql.replace(/'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[^]*?\*\//g, " ");
  return /\b(insert|update|delete|replace\s+into)\b/i.test(words);
}

/** @type {(sql: string, signal: AbortSignal) => Promise<Result>} */
export async function query(sql, signal) {
  const headers = { "Content-Type": "application/json", Accept: "application/vnd.gridnode.rows+jsonl", ...(writes(sql) && once()) };
  const reply = await request("v1/query", { method: "POST", body: JSON.stringify({ sql }), headers, signal });
  const reader = /** @type {NonNullable<Response["body"]>} */ (reply.body).pipeThrough(new TextDecoderStream()).getReader();
  /** @type {Result} */
  const result = { columns: [], types: [], rows: [] };
  for (let rest = "", characters = 0; characters < mostCharacters; ) {
    const { value: chunk } = await reader.read();
    if (chunk === undefined) throw new Problem(0, "The answer broke off.");
    characters += chunk.length;
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      /** @type {unknown[] | QueryHead | QueryEnd} */
      const item = parse(line);
      if (Array.isArray(item)) {
        if (result.rows.length === mostRows || result.rows.length * item.length >= mostCells) return reader.cancel().then(() => result);
        result.rows.push(item);
      } else if ("columns" in item) {
        Object.assign(result, { columns: item.columns ?? [], types: item.types ?? [] });
      } else if (item.error) {
        throw new Problem(item.error.status, item.error.detail);
      } else {
        return { ...result, end: item };
      }
    }
  }
  return reader.cancel().then(() => result);
}
