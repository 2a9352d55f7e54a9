// Calls the public API.

import { sleep } from "./dom.js";
import { explain } from "./words.js";

/** @typedef {import("./types.js").Answer} Answer */

export class Problem extends Error {
  /** @param {number} status 0 if the server was not reached. @param {{detail?: string, field?: string}} body */
  constructor(status, body) {
    super(body.detail ?? "The server cannot be reached.");
    this.status = status;
    this.field = body.field;
  }

  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export class Rejection extends Error {
  /** @param {Answer} answer */
  constructor(answer) {
    super(explain(answer));
    this.answer = answer;
  }
}

export const session = {
  credential: "",
  onUnauthorized: () => {},
  /** The server's clock less this device's. */
  skewMillis: 0,
};

export const now = () => Date.now() + session.skewMillis;

/** @param {string} id @param {(string | number)[]} parts */
export const pathOf = (id, ...parts) => `/v1/resources/${[id, ...parts].map(encodeURIComponent).join("/")}`;

/** @param {string} path @param {Record<string, string | number | boolean | null | undefined>} query Empty values are left out. */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** @param {string} method @param {string} path @param {unknown} [body] @param {Record<string, string>} headers */
export async function call(method, path, body, headers = {}) {
  const response = await fetch(path, {
    method,
    headers: session.credential ? { ...headers, Authorization: `Bearer ${session.credential}` } : headers,
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => null);
  const isOffline = !response || response.status >= 500;
  document.body.classList.toggle("offline", isOffline);
  document.getElementById("offline")?.toggleAttribute("hidden", !isOffline);
  if (!response) throw new Problem(0, {});

  // The header has whole seconds, so only a clock that is clearly off is corrected.
  const skew = Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now();
  session.skewMillis = Math.abs(skew) > 2000 ? skew : 0;
  if (response.ok || response.status === 409) return response;
  if (response.status === 401) session.onUnauthorized();
  throw new Problem(response.status, await response.json().catch(() => ({})));
}

/** @param {string} path */
export const get = async (path) => (await call("GET", path)).json();

/** @param {string} path @param {Record<string, string>} query */
export async function getAll(path, query = {}) {
  const items = [];
  let after = null;
  do {
    const page = await get(withQuery(path, { ...query, limit: 1000, after }));
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}

export const newKey = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/**
 * Repeats a call that is safe to repeat, through an outage.
 * @template T
 * @param {() => Promise<T>} attempt
 */
export async function persistently(attempt, attempts = Infinity) {
  for (let tried = 1; ; tried++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Problem && error.isPassing) || tried >= attempts) throw error;
      await sleep(1000 + 500 * Math.random());
    }
  }
}

/** Waits out `queued`, and throws a rejection. @param {Answer} answer */
export async function decided(answer) {
  const follow = async () =>
    (await call("GET", `/v1/requests/${answer.request_id}`, undefined, { Prefer: "wait=20" })).json();
  while (answer.status === "queued") answer = await persistently(follow);
  if (answer.status === "rejected") throw new Rejection(answer);
  return answer;
}

/**
 * Sends a request with one key however often it is tried, so that it counts once.
 * @param {string} method @param {string} path @param {unknown} [body] @param {Record<string, string>} headers
 */
export async function request(method, path, body, headers = {}) {
  const keyed = { "Idempotency-Key": newKey(), ...headers };
  return decided(await persistently(async () => (await call(method, path, body, keyed)).json(), 4));
}
