// Numbers, times and reasons as people read them.

import { badge, h } from "./dom.js";

/** @typedef {import("./types.js").Resource} Resource */

/** @type {Record<string, string>} */
const REASONS = {
  not_open: "It had not opened yet.",
  closed: "It had already closed.",
  paused: "It is paused for now.",
  sold_out: "Sold out: not enough were left.",
  waitlist_full: "Sold out, and the waitlist was full.",
  user_limit: "That is over the limit for one person.",
  wrong_state: "That cannot be done to this claim any more.",
  hold_expired: "The hold had already run out.",
  unknown_category: "There is no such category.",
  seat_taken: "Already taken",
  unknown_seat: "No such seat",
  no_adjacent_seats: "Enough seats were free, but not next to each other.",
  out_of_range: "That would take the counter past its bounds.",
  wrong_flag: "That is not the flag.",
  already_solved: "The team has solved this already.",
  attempts_used: "The team has used all its attempts.",
  too_many_attempts: "Too many wrong flags; wait a minute.",
  locked: "Another challenge must be solved first.",
  banned: "The team is banned.",
  unknown_challenge: "There is no such challenge.",
  not_empty: "It still has claims or solves.",
  challenge_solved: "Solved challenges would be removed",
};

/** @param {import("./types.js").Answer} answer */
export function explain({ reason = "", seats, challenges }) {
  const names = seats ?? challenges;
  return (REASONS[reason] ?? reason) + (names ? `: ${names.slice(0, 10).join(", ")}.` : "");
}

export const KINDS = { stock: "Tickets or places", seats: "Named seats", counter: "Counter", contest: "Contest" };

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {number | string | undefined} number */
export const count = (number) => (number === "unlimited" ? "∞" : (number?.toLocaleString() ?? ""));

/** @param {number | undefined} minorUnits @param {string | undefined} currency */
export function money(minorUnits, currency) {
  if (minorUnits === undefined || !currency) return count(minorUnits);
  const format = new Intl.NumberFormat(undefined, { style: "currency", currency });
  return format.format(minorUnits / 10 ** (format.resolvedOptions().maximumFractionDigits ?? 0));
}

/** @param {string} at @param {Intl.DateTimeFormatOptions} more */
export function time(at, more = {}) {
  const text = new Date(at).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    second: "2-digit",
    ...more,
  });
  return h("time", { datetime: at, title: at }, text);
}

/** @param {number} millis */
export function countdown(millis) {
  const seconds = Math.max(0, Math.ceil(millis / 1000));
  const clock = new Date(seconds * 1000).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
  return seconds < 86400 ? clock : `${Math.floor(seconds / 86400)} d ${clock}`;
}

/** @param {Resource} resource @param {number} now */
export function phaseOf({ opens_at, closes_at, paused }, now) {
  if (opens_at && now < Date.parse(opens_at)) return "waiting";
  if (closes_at && now >= Date.parse(closes_at)) return "closed";
  return paused ? "paused" : "open";
}

/** @param {Resource} resource @param {number} now */
export function phaseBadges(resource, now) {
  const phase = phaseOf(resource, now);
  const isFrozen = now >= Date.parse(resource.freeze_at ?? "");
  return [
    badge(phase, phase === "waiting" ? "not open yet" : phase),
    isFrozen && " ",
    isFrozen && badge("frozen", "scoreboard frozen"),
  ];
}

/** @param {import("./types.js").Claim} claim */
export const unitsOf = ({ seats, quantity, category }) =>
  seats?.join(", ") ?? (category ? `${quantity} × ${category}` : count(quantity));
