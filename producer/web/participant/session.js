// Who the participant is, and sending a request so that neither a reload nor an outage doubles it.

import { call, decided, newKey, pathOf, persistently, Problem, session } from "../api.js";
import { sleep } from "../dom.js";
import { count } from "../words.js";

export const id = decodeURIComponent(location.pathname.split("/")[2]);
session.credential = /^#[\w.-]+$/.test(location.hash) ? location.hash.slice(1) : "";

/** The token's claims, only to show them; the server checks the signature. @returns {{sub: string, team?: string} | null} */
function readToken() {
  try {
    const bytes = atob(session.credential.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))));
  } catch {
    return null;
  }
}

export const me = readToken();
const PENDING = `pending ${id} ${me?.sub}`;

/**
 * The request is stored with its key until it is answered.
 * @param {{path: string, body: object, key: string}} pending
 * @param {(text: string) => void} say
 */
async function finish(pending, say) {
  sessionStorage.setItem(PENDING, JSON.stringify(pending));
  say("Sending…");
  try {
    const answer = await persistently(async () =>
      (await call("POST", pending.path, pending.body, { "Idempotency-Key": pending.key })).json(),
    );
    if (answer.status === "queued")
      say(`You are in line, behind about ${count(answer.ahead)} others. Your place is safe.`);
    return await decided(answer);
  } finally {
    sessionStorage.removeItem(PENDING);
  }
}

/** @param {(string | number)[]} route @param {object} body @param {(text: string) => void} say */
export const send = (route, body, say) => finish({ path: pathOf(id, ...route), body, key: newKey() }, say);

/** Goes on with a request that a reload interrupted. @param {(text: string) => void} say */
export async function resume(say) {
  const pending = sessionStorage.getItem(PENDING);
  return pending ? finish(JSON.parse(pending), say) : null;
}

/**
 * Follows the stream for good. A ticket lasts a minute, so each connection gets a new one.
 * @param {() => unknown} onOpen Reads what may have been missed.
 * @param {(message: import("../types.js").Json) => void} onMessage
 */
export async function listen(onOpen, onMessage) {
  for (;;) {
    try {
      const query = me ? `?ticket=${(await (await call("POST", pathOf(id, "stream", "tickets"))).json()).ticket}` : "";
      const source = new EventSource(pathOf(id, "stream") + query);
      source.onopen = onOpen;
      source.onmessage = (message) => onMessage(JSON.parse(message.data));
      await new Promise((resolve) => (source.onerror = resolve));
      source.close();
    } catch (error) {
      if (error instanceof Problem && !error.isPassing) return;
    }
    await sleep(1000 + 2000 * Math.random());
  }
}
