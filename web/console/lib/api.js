// Calls the node that served the page, with the token of this tab.

const tokenKey = "gridnode.token";

export const session = {
  /** Set from a 401 until another token is given. */
  refused: false,
  get token() {
    return sessionStorage.getItem(tokenKey) ?? "";
  },
  /** @param {string} token Empty to forget it. */
  use(token) {
    if (token) sessionStorage.setItem(tokenKey, token);
    else sessionStorage.removeItem(tokenKey);
    this.refused = false;
  },
};

export class Problem extends Error {
  /** @param {number} status 0 if the node did not answer. @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @type {(error: unknown) => Problem} */
export const problemOf = (error) => (error instanceof Problem ? error : new Problem(0, "The node did not answer."));

/** Keeps every digit of a number that a double would change. @type {(text: string) => any} */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const exact = (_, value, context) => (typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value);
  return JSON.parse(text, exact);
}

/**
 * A tag for paths, which escapes what is put into them. They are relative, so a proxy may add a prefix.
 * @type {(parts: TemplateStringsArray, ...values: (string | number)[]) => string}
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Leaves out what is empty. @type {(base: string, query: Record<string, string | number | null | undefined>) => string} */
export function withQuery(base, query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${base}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : base;
}

/** @typedef {{method?: string, body?: string | Blob, headers?: Record<string, string>, signal?: AbortSignal}} Call */

/** Throws a Problem unless the reply is a success. @type {(url: string, call?: Call) => Promise<Response>} */
export async function request(url, call = {}) {
  const token = session.token;
  const headers = { ...call.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(url, { ...call, headers, cache: "no-store" });
  if (reply.ok) return reply;
  if (reply.status === 401 && token === session.token) session.refused = true;
  // A proxy's error page is no problem document.
  const ours = reply.headers.get("Content-Type")?.startsWith("application/problem+json");
  throw new Problem(reply.status, ours ? (await reply.json()).detail : `The reply had status ${reply.status}.`);
}

/** @type {(url: string, call?: Call) => Promise<any>} */
export const read = async (url, call) => parse(await (await request(url, call)).text());

/** @type {(url: string, body?: object, headers?: Record<string, string>) => Promise<any>} */
export const post = (url, body, headers) => read(url, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } });

/** Makes a repeat after a lost reply harmless. randomUUID is missing over plain HTTP. */
export const once = () => ({ "Idempotency-Key": `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}` });
