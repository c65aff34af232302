// The small pieces that all views are made of.

import { h } from "../lib/dom.js";
import { localTime, relative } from "../lib/format.js";
import { to } from "../lib/route.js";

/** @import {Content, Props, Shape} from "../lib/dom.js" */

export const none = h("span.muted", {}, "–");

/** @type {Record<string, string>} */
const tones = { succeeded: "good", alive: "good", running: "busy", failed: "bad", stalled: "bad", leaving: "warn", paused: "warn", moving: "warn" };

/** @type {(state: string) => Shape} */
export const badge = (state) => h("span.badge", { class: tones[state] }, state);

/** @type {(href: string, label: Content) => Shape} */
export const link = (href, label) => h("a", { href }, label);

/** @type {(section: string, id: string) => Shape} */
export const idLink = (section, id) => h("a.mono", { href: to(section, id) }, id);

/** @type {(label: string, onclick: () => unknown, props?: Props) => Shape} */
export const button = (label, onclick, props) => h("button", { type: "button", key: label, onclick, ...props }, label);

/** @type {(instant: string | null | undefined) => Shape} */
export const ago = (instant) => (instant ? h("time", { datetime: instant, title: localTime(instant) }, relative(instant)) : none);

/** @type {(instant: string | null | undefined) => Content} */
export const moment = (instant) => instant && [localTime(instant), h("span.muted", {}, ` · ${relative(instant)}`)];

/** @type {(title: Content, about?: Content, actions?: Content) => Shape} */
export const heading = (title, about, actions) =>
  h("header.heading", {}, h("div", {}, h("h1", { tabindex: -1 }, title), about && h("p.muted", {}, about)), h("div.actions", {}, actions));

/** @type {(title: string, body: Content, actions?: Content) => Shape} */
export const card = (title, body, actions) =>
  h("section.card", { key: title, "aria-label": title }, h("header", {}, h("h2", {}, title), h("div.actions", {}, actions)), body);

/** @type {(...content: Content[]) => Shape} */
export const padded = (...content) => h("div.padded", {}, content);

/** @type {(title: string, hint?: Content) => Shape} */
export const empty = (title, hint) => h("div.empty", { key: "empty" }, h("strong", {}, title), hint && h("p", {}, hint));

/** @type {(tone: "good" | "warn" | "bad", title: string, ...body: Content[]) => Shape} */
export const notice = (tone, title, ...body) => h("div.notice", { class: tone, key: `notice ${tone}` }, h("strong", {}, title), body);

/** @type {(line: string) => Shape} */
export const command = (line) => h("code.command", {}, line);

/** Rows without a value are left out. @type {(rows: Record<string, Content>) => Shape} */
export const facts = (rows) =>
  h("dl.facts", {}, Object.entries(rows).map(([name, value]) => value && h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));

/** @type {(label: string, value: string, props?: Props) => Shape} */
export const tile = (label, value, props = {}) => h(props.href ? "a.tile" : "div.tile", { key: label, ...props }, h("span", {}, label), " ", h("strong", {}, value));

/** @type {(label: string, share: number, tone?: string) => Shape} */
export const meter = (label, share, tone) =>
  h("span.meter", { role: "meter", class: tone, "aria-label": label, "aria-valuenow": Math.floor(100 * share), "--share": share });

/** @type {(label: string, input: Props, hint?: string) => Shape} */
export const field = (label, input, hint) =>
  h("label.field", { key: input.name, class: input.type === "checkbox" && "check" }, h("span", {}, label), h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...input }), hint && h("small", {}, hint));
