// Values as text.

const grouped = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @type {(n: number | RawJSON) => string} */
export const number = (n) => grouped.format(JSON.isRawJSON(n) ? BigInt(n.rawJSON) : n);

/** @type {(n: number) => string} */
export const roughly = (n) => rounded.format(n);

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** A string as it is, and anything else as JSON with all its digits. @type {(value: unknown) => string} */
export const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @type {(params: Params) => string} */
export const paramsText = (params) => Object.entries(params).map(([name, value]) => `${name}=${text(value)}`).join(", ");

/** @type {(items: (string | number)[], most?: number) => string} */
export const some = (items, most = 6) => items.slice(0, most).join(", ") + (items.length > most ? ` and ${number(items.length - most)} more` : "");

/** @param {number} ms */
export function duration(ms) {
  const s = Math.floor(ms / 1000);
  if (s < 1) return `${Math.max(0, Math.round(ms))} ms`;
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return count(Math.floor(s / 86400), "day");
}

/** @param {string} instant */
export function relative(instant) {
  const past = Date.now() - Date.parse(instant);
  if (Math.abs(past) < 2000) return "just now";
  return past > 0 ? `${duration(past)} ago` : `in ${duration(-past)}`;
}

/** @type {(instant: string | number) => string} */
export const localTime = (instant) => new Date(instant).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
