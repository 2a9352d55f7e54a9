// "Why did I not get one?", answered from the ledger.

import { get, pathOf, withQuery } from "../api.js";
import { badge, card, fill, h, labelled, quiet, reporter, row, stack, table } from "../dom.js";
import { count, explain, time, unitsOf } from "../words.js";

/** @typedef {import("../types.js").LedgerItem} LedgerItem */

/** @type {Record<string, string>} */
const STEPS = {
  confirm: "Confirm",
  cancel: "Cancel",
  extend: "Extend the hold",
  change: "Change the claim",
  expire: "The hold ran out",
  promote: "Their turn on the waitlist came",
  start_offer: "The offer's time began",
  revoke: "The solve was revoked",
  announce: "The solve was announced",
};

/** @param {LedgerItem} item */
function asked({ request }) {
  const by = request.by === "admin" ? ", by the admin" : "";
  if (request.type === "claim") return `Claim ${request.seats?.join(", ") ?? request.quantity}${by}`;
  if (request.type === "addition") return `Add ${request.amount}${by}`;
  if (request.type === "flag") return [`${request.challenge} for ${request.team}: `, h("code", {}, request.flag)];
  return (STEPS[request.type] ?? request.type) + by;
}

/** @param {LedgerItem} item */
function answered(item) {
  const { status, claim } = item;
  if (status === "rejected") return [badge(status), " ", explain(item)];
  if (!claim) return [badge(status), " ", item.solve?.first_blood ? "First blood" : count(item.value)];
  return [badge(claim.state), " ", claim.position ? `Number ${claim.position} on the waitlist` : unitsOf(claim)];
}

/** @param {import("../types.js").Resource} resource */
export function ledgerCard({ id, kind }) {
  const [user, team, found, status] = [
    h("input", { type: "search" }),
    h("input", { type: "search" }),
    stack(),
    reporter(),
  ];
  /** @param {LedgerItem[]} earlier @param {string} [after] */
  async function search(earlier = [], after) {
    status.say("Searching the ledger…");
    const page = await get(withQuery(pathOf(id, "ledger"), { user: user.value, team: team.value, after }));
    /** @type {LedgerItem[]} */
    const items = [...earlier, ...page.items];
    const rows = items.map((item) => [
      count(item.seq),
      time(item.at, { fractionalSecondDigits: 3 }),
      item.user,
      asked(item),
      answered(item),
    ]);
    const none = "No request under exactly that name reached the line. Letter case and spaces count.";
    fill(
      found,
      table(["No. in line", "Arrived", "User", "Asked", "Answer"], rows, none),
      page.next && row(status.button("More", () => search(items, page.next))),
    );
  }
  const inputs = row(
    labelled("User to look up", user),
    kind === "contest" && labelled("Or team", team),
    h("button", {}, "Look up"),
  );
  return card(
    "Why did I not get one?",
    quiet("Every request has its number in the line, refusals too."),
    h("form", { submit: status.run(search) }, inputs),
    status.element,
    found,
  );
}
