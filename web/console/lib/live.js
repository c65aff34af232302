// Keeps fresh what the page shows, and nothing else: a view names its paths as it draws.

import { problemOf, read, session } from "./api.js";

const patience = 10_000;
/** A read rests this many times as long as it took, so a slow one takes a small share of the cluster. */
const restPerEffort = 10;
const longestRest = 30_000;
/** The cluster's health is neither held nor put off for long: it is slow to read just when it matters. */
export const vital = "v1/cluster";
const longestVitalRest = 4000;

/**
 * @template T
 * @typedef {{data?: T, problem?: import("./api.js").Problem, at: number}} Live `at` is when data came.
 */
/** @typedef {Live<any> & {every: number, due: number, call?: AbortController}} Source */

/** @type {Map<string, Source>} */
const sources = new Map();
/** @type {Set<string>} */
const wanted = new Set();
let draw = () => {};

/** Returns what is known of a path, and reads it for as long as each drawing asks. @type {(url: string, every?: number) => Live<any>} */
export function watch(url, every = 2000) {
  wanted.add(url);
  const source = sources.get(url) ?? { at: 0, every, due: 0 };
  sources.set(url, source);
  return source;
}

/** Whether the reader is at something that an update could move: selected text, or a row reached by keyboard. */
export const held = () => Boolean(document.querySelector("tbody :focus-visible")) || getSelection()?.isCollapsed === false;

export function redraw() {
  wanted.clear();
  draw();
  for (const [url, source] of sources) {
    if (wanted.has(url)) continue;
    source.call?.abort();
    sources.delete(url);
  }
  poll();
}

/** Reads everything again at once, after a change. */
export function refresh() {
  for (const source of sources.values()) {
    source.call?.abort();
    Object.assign(source, { call: undefined, due: 0 });
  }
  redraw();
}

/** Drops all that was read, when the token changes. */
export function forget() {
  for (const source of sources.values()) source.call?.abort();
  sources.clear();
  redraw();
}

function poll() {
  if (document.hidden || session.refused) return;
  for (const [url, source] of sources) {
    if (!source.call && (source.due === 0 || (source.due <= performance.now() && (url === vital || !held())))) void load(url, source);
  }
}

/** @type {(url: string, source: Source) => Promise<void>} */
async function load(url, source) {
  const call = (source.call = new AbortController());
  const began = performance.now();
  const news = await read(url, { signal: AbortSignal.any([call.signal, AbortSignal.timeout(patience)]) }).then(
    (data) => ({ data, problem: undefined, at: Date.now() }),
    (error) => ({ problem: problemOf(error), ...(error.status === 404 && { data: undefined }) }),
  );
  if (call.signal.aborted) return;
  const asked = source.due === 0;
  const now = performance.now();
  // The time spent waiting for an absent node was no work of the cluster's.
  const rest = news.problem ? 0 : Math.min(restPerEffort * (now - began), url === vital ? longestVitalRest : longestRest);
  Object.assign(source, { call: undefined, due: now + Math.max(source.every, rest) });
  if (!asked && url !== vital && held()) return;
  Object.assign(source, news);
  redraw();
}

/** @param {() => void} drawPage */
export function start(drawPage) {
  draw = drawPage;
  let wasHeld = false;
  setInterval(() => {
    if (held() !== wasHeld) document.body.classList.toggle("held", (wasHeld = !wasHeld));
    poll();
  }, 250);
  redraw();
}
