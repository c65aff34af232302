// Asks before a change, makes it, and says how it went.

import { problemOf, session } from "../lib/api.js";
import { byId, h, patch, submitted } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { button } from "./basics.js";
import { explain } from "./loaded.js";

const toastTime = 8000;
let toastTimer = 0;

/** @param {import("../lib/dom.js").Content} content */
function toast(content) {
  patch(byId("toast"), content);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(byId("toast"), null), toastTime);
}

/** @param {string} outcome */
const done = (outcome) => toast(h("div.notice.good", {}, h("strong", {}, outcome)));

/** @param {unknown} error */
function failure(error) {
  const problem = problemOf(error);
  return explain(problem, "That did not work", problem.status === 0 && h("p", {}, "It may have been done all the same."));
}

/** Makes a change that needs no question. @param {() => Promise<string>} change Returns what to tell the user. */
export async function act(change) {
  await change().then(done, (error) => toast(failure(error)));
  refresh();
}

/**
 * Opens a dialog that stays until the change has worked, or is given up.
 * @param {object} question
 * @param {string} question.title
 * @param {import("../lib/dom.js").Content} question.body
 * @param {string} question.verb The label of the button that agrees.
 * @param {boolean} [question.destructive]
 * @param {(fields: FormData) => Promise<string | void>} question.change
 */
export function ask({ title, body, verb, destructive, change }) {
  const host = byId("dialog");
  let busy = false;
  /** @param {FormData} fields */
  async function agree(fields) {
    if (busy) return;
    busy = true;
    draw();
    try {
      const outcome = await change(fields);
      dialog.close();
      if (outcome) done(outcome);
    } catch (error) {
      busy = false;
      if (session.refused) dialog.close();
      if (dialog.open) draw(failure(error));
      else toast(failure(error));
    }
    refresh();
  }
  /** @param {import("../lib/dom.js").Content} [problem] */
  function draw(problem) {
    patch(host, h("dialog", { "aria-labelledby": "question" },
      h("form", { onsubmit: submitted(agree) },
        h("h2", { id: "question" }, title), h("div.stack", {}, body, problem),
        h("footer.actions", {},
          button("Go back", () => dialog.close(), { autofocus: destructive }),
          h("button", { class: destructive ? "danger" : "primary", "aria-disabled": busy && "true" }, busy ? "Working…" : verb)))));
  }
  patch(host, null);
  draw();
  const dialog = /** @type {HTMLDialogElement} */ (host.firstChild);
  dialog.showModal();
}
