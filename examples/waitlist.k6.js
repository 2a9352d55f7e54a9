// 1,000 users at once for a waitlist of 5. It fails unless exactly five get a place.
//
// FIRSTCOME_URL=http://127.0.0.1:8080 FIRSTCOME_ADMIN_KEY=... k6 run waitlist.k6.js

import { check } from "k6";
import http from "k6/http";
import { Counter } from "k6/metrics";

export const options = {
  scenarios: { rush: { executor: "per-vu-iterations", vus: 1000, iterations: 1 } },
  thresholds: { waitlisted: ["count==5"], turned_away: ["count==995"], checks: ["rate==1"] },
};

const waitlisted = new Counter("waitlisted");
const turnedAway = new Counter("turned_away");
const headers = { Authorization: `Bearer ${__ENV.FIRSTCOME_ADMIN_KEY}`, Prefer: "wait=30" };
http.setResponseCallback(http.expectedStatuses(200, 202, 409));

export function setup() {
  const url = `${__ENV.FIRSTCOME_URL}/v1/resources/k6-${Date.now()}`;
  const made = http.put(url, JSON.stringify({ kind: "stock", capacity: 0, waitlist: { limit: 5 } }), { headers });
  check(made, { created: () => made.status === 200 });
  return url;
}

/** @param {string} url */
export default function (url) {
  const body = JSON.stringify({ user: `user-${__VU}` });
  const answer = http.post(`${url}/claims`, body, { headers: { ...headers, "Idempotency-Key": "join" } });
  waitlisted.add(answer.json("status") === "waitlisted");
  turnedAway.add(answer.json("reason") === "waitlist_full");
}

/** @param {string} url */
export function teardown(url) {
  const stored = http.get(url, { headers });
  check(stored, { "five are stored as waiting": () => stored.json("waiting") === 5 });
  http.del(`${url}?force=true`, null, { headers });
}
