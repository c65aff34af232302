// Throughput and backlog over the time that the tab has been open.

import { samples } from "../lib/cluster.js";
import { h } from "../lib/dom.js";
import { duration, number, roughly } from "../lib/format.js";
import { card, padded } from "./basics.js";

/** Samples further apart, as while the tab was hidden, are not joined by a line. */
const longestStep = 45_000;

/** @typedef {{name: string, points: {at: number, value: number}[]}} Series */

/** @type {(name: string, of: (stats: Stats) => number) => Series} */
const level = (name, of) => ({ name, points: samples.map(({ at, stats }) => ({ at, value: of(stats) })) });

/** @type {(name: string, of: (stats: Stats) => number) => Series} */
const rate = (name, of) => ({
  name,
  points: samples.slice(1).map(({ at, stats }, i) => ({ at, value: (1000 * Math.max(0, of(stats) - of(samples[i].stats))) / (at - samples[i].at) })),
});

/** The least round number that is no lower, and has a round half. @param {number} peak */
function ceiling(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 2)));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= Math.max(peak, 2)) ?? 10);
}

/** @type {(title: string, unit: string, all: Series[]) => import("../lib/dom.js").Shape} */
function chart(title, unit, all) {
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.max(1, Math.ceil((end - (samples[0]?.at ?? 0)) / 60_000)) * 60_000;
  const peak = Math.max(0, ...all.flatMap(({ points }) => points.map((point) => point.value)));
  const top = ceiling(peak);
  const lines = all.map(({ points }, series) => {
    /** @type {[x: number, y: number][][]} */
    const runs = [];
    points.forEach(({ at, value }, i) => {
      if (i === 0 || at - points[i - 1].at > longestStep) runs.push([]);
      runs.at(-1)?.push([100 - (100 * (end - at)) / span, 100 - (100 * value) / top]);
    });
    return h("g", { class: `series${series}` }, runs.map((run) => [
      series === 0 && h("polygon", { points: `${run[0][0]},100 ${run.join(" ")} ${run.at(-1)?.[0]},100` }),
      // The first point is there twice, so that a lone one shows as a dot.
      h("polyline", { points: [run[0], ...run].join(" ") }),
    ]));
  });
  const latest = all.map(({ name, points }, series) => {
    const value = points.at(-1)?.value;
    return h("span", { class: `series${series}` }, h("strong", {}, value === undefined ? "…" : number(value < 10 ? +value.toFixed(1) : Math.round(value))), ` ${name}`);
  });
  return card(title, padded(
    h("div.readings", {}, latest),
    h("div.chart", {},
      h("div.y", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", {}, roughly(value)))),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} in the last ${duration(span)}: at most ${roughly(peak)} ${unit}` },
        h("path", { d: "M0 0H100M0 50H100M0 100H100" }), lines.reverse()),
      h("div.x", { "aria-hidden": "true" }, h("span", {}, `${duration(span)} ago`), h("span", {}, "now"))),
  ), h("span.muted", {}, unit));
}

export const charts = () => [
  // The count of succeeded jobs would not do: retention takes from it as fast as work adds.
  chart("Throughput", "jobs a second", [rate("ended", (s) => s.accepted - s.jobs.queued - s.jobs.running), rate("accepted", (s) => s.accepted)]),
  chart("Backlog", "jobs", [level("queued", (s) => s.jobs.queued), level("waiting for a worker", (s) => s.runnable)]),
];
