// What surrounds every view: the navigation, and whether the node still answers.

import { stalled, watchCluster } from "../lib/cluster.js";
import { byId, h } from "../lib/dom.js";
import { localTime, number } from "../lib/format.js";
import { to } from "../lib/route.js";
import { button, notice } from "./basics.js";

/** The title and the outline of the icon of each section. @type {Record<string, [string, string]>} */
export const sections = {
  "": ["Overview", "M3 12h4l3-8 4 16 3-8h4"],
  pipelines: ["Pipelines", "M3 4h6v6H3zM15 14h6v6h-6zM9 7h6a3 3 0 0 1 3 3v4"],
  feeds: ["Feeds", "M7 4l13 8-13 8z"],
  jobs: ["Jobs", "M9 6h12M9 12h12M9 18h12M3 6h2M3 12h2M3 18h2"],
  partitions: ["Partitions", "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z"],
  nodes: ["Nodes", "M3 4h18v6H3zM3 14h18v6H3zM7 7h1M7 17h1"],
  sql: ["SQL", "M4 6l6 6-6 6M13 18h7"],
};

export const brand = h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "gridnode");

/** @type {(section: string, stats: Stats | undefined, signOut: (() => void) | null) => import("../lib/dom.js").Shape} */
export function sidebar(section, stats, signOut) {
  const { data: cluster, problem } = watchCluster();
  /** @type {Record<string, [number | undefined, string]>} */
  const alarms = {
    jobs: [stats?.jobs.failed, "failed"],
    partitions: [cluster && stalled(cluster).length, "stalled"],
    nodes: [cluster?.nodes.filter((node) => node.state === "failed").length, "failed"],
  };
  return h("header.sidebar", {},
    button("Skip to the content", () => byId("main").querySelector("h1")?.focus(), { class: "skip" }),
    brand,
    h("nav", { "aria-label": "Sections" }, Object.entries(sections).map(([name, [title, icon]]) => {
      const [alarm, word] = alarms[name] ?? [];
      return h("a", { href: to(name), "aria-current": name === section && "page" },
        h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: icon })), title,
        alarm ? h("span.pill.bad", {}, number(alarm), h("span.unseen", {}, ` ${word}`)) : null);
    })),
    h("div.status", {},
      problem ? h("span.badge.bad", {}, "no answer") : [h("span.badge.good.live", {}, "live"), h("span.badge.warn.hold", { title: "Updates wait while text is selected or a row has the focus." }, "held")],
      signOut && button("Sign out", signOut)));
}

export function connectionNotice() {
  const { problem, at } = watchCluster();
  return problem && h("div", { key: "connection", role: "alert" },
    notice("bad", problem.status === 0 ? `The node at ${location.host} does not answer` : "This node cannot describe its cluster",
      problem.status !== 0 && h("p.verbatim", {}, problem.message),
      h("p", {}, at > 0 && `What you see is from ${localTime(at)}. `, "The console keeps trying. Every other node serves it too."),
      otherNodes()));
}

function otherNodes() {
  // An address without a host of its own leads nowhere from here.
  const others = watchCluster().data?.nodes.filter((node) => node.state === "alive" && node.http !== location.host && /^(?!0\.0\.0\.0:|\[::\]:|:)./.test(node.http));
  return h("div.actions", {}, others?.slice(0, 5).map((node) => h("a.button", { href: `${location.protocol}//${node.http}/${location.hash}` }, `Open on ${node.name}`)));
}
