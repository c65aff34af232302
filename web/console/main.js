// Draws the view that the URL names.

import { session } from "./lib/api.js";
import { stalled, watchCluster, watchStats } from "./lib/cluster.js";
import { byId, h, patch } from "./lib/dom.js";
import { redraw, start } from "./lib/live.js";
import { currentRoute } from "./lib/route.js";
import { empty, heading, link } from "./parts/basics.js";
import { brand, connectionNotice, sections, sidebar } from "./parts/shell.js";
import { feed } from "./views/feed.js";
import { feeds } from "./views/feeds.js";
import { job, jobs } from "./views/jobs.js";
import { nodes } from "./views/nodes.js";
import { overview } from "./views/overview.js";
import { partitions } from "./views/partitions.js";
import { pipeline, pipelines } from "./views/pipelines.js";
import { signIn, useToken } from "./views/signin.js";
import { sql } from "./views/sql.js";

/** By section, with a slash for one item of it. @type {Map<string, (route: import("./lib/route.js").Route) => import("./lib/dom.js").Content>} */
const views = new Map(Object.entries({ "": overview, pipelines, "pipelines/": pipeline, feeds, "feeds/": feed, jobs, "jobs/": job, partitions, nodes, sql }));

const lost = () => [heading("Not found"), empty("The console has no such page", link("#/", "Go to the overview"))];

/** The view that was drawn last. @type {string | undefined} */
let shown;

function draw() {
  const route = currentRoute();
  const place = session.refused ? "token" : `${route.section}/${route.id}`;
  const focused = document.activeElement;
  if (session.refused) {
    patch(byId("app"), h("main.gate", { key: place }, brand, signIn()));
    document.title = "Sign in · gridnode";
  } else {
    const view = views.get(route.section + (route.id && "/")) ?? lost;
    const { data: cluster, problem } = watchCluster();
    patch(byId("app"), [
      sidebar(route.section, watchStats().data, session.token ? () => useToken("") : null),
      h("main", { id: "main", key: place, class: problem && "stale" }, connectionNotice(), view(route)),
    ]);
    const alarm = problem ? "No answer" : cluster && stalled(cluster).length > 0 && "Stalled";
    document.title = [alarm, route.id, sections[route.section]?.[0], "gridnode"].filter(Boolean).join(" · ");
  }
  const arrived = shown !== undefined && shown !== place;
  shown = place;
  if (arrived) scrollTo(0, 0);
  // Otherwise the keyboard would start again from the top of the page.
  if (arrived || focused?.isConnected === false) (document.getElementById("token") ?? document.querySelector("h1"))?.focus({ preventScroll: true });
}

if (typeof JSON.rawJSON === "function") {
  addEventListener("hashchange", redraw);
  start(draw);
} else {
  patch(byId("app"), empty("This browser is too old for the console", "It lacks JSON.rawJSON, without which long numbers would lose digits."));
}
