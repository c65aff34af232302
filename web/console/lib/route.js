// Places in the console. They live in the URL's fragment, so each can be linked to.

import { withQuery } from "./api.js";

/** @typedef {{section: string, id: string, query: Record<string, string | undefined>}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [place, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id = ""] = place.split("/");
  // Unlike decodeURIComponent, this takes a link that was cut off within an escape.
  return { section, id: new URLSearchParams(`id=${id}`).get("id") ?? "", query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** @type {(section: string, id?: string | number, query?: Parameters<typeof withQuery>[1]) => string} */
export const to = (section, id = "", query = {}) => withQuery(`#/${section}${id === "" ? "" : `/${encodeURIComponent(id)}`}`, query);

/** The current place with some of its query changed. @type {(changes: Parameters<typeof withQuery>[1]) => string} */
export function here(changes) {
  const { section, id, query } = currentRoute();
  return to(section, id, { ...query, ...changes });
}
