// Asks for a token, in place of any view, once the node has answered 401.

import { session } from "../lib/api.js";
import { h, submitted } from "../lib/dom.js";
import { forget } from "../lib/live.js";
import { field, notice } from "../parts/basics.js";
import { clearSQL } from "./sql.js";

/** Nothing that one token has read stays for the next. @param {string} token */
export function useToken(token) {
  session.use(token);
  clearSQL();
  forget();
}

export const signIn = () =>
  h("form.card.signin", { key: "signin", onsubmit: submitted((fields) => useToken(String(fields.get("token")).trim())) },
    h("h1", { tabindex: -1 }, "This cluster needs a token"),
    session.token && h("div", { role: "alert" }, notice("bad", "That token was not accepted")),
    field("Token", { id: "token", name: "token", type: "password", required: true, pattern: "[ -~]+", title: "A token is plain ASCII." }, "It is kept in this tab until you close it or sign out."),
    h("button.primary", {}, "Sign in"));
