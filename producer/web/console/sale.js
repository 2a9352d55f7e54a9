// The seat map, the waitlist and the claims of a sale.

import { get, pathOf, request } from "../api.js";
import { badge, card, fill, h, labelled, quiet, reporter, row, select, table } from "../dom.js";
import { seatMap } from "../seats.js";
import { money, time, unitsOf } from "../words.js";
import { pagedList } from "./paging.js";

/** @typedef {import("../types.js").Claim} Claim */
/** @typedef {import("../types.js").Resource} Resource */

/** @param {Resource} resource @param {() => Record<string, string>} filters @param {string} ifEmpty */
function claimList({ id, currency }, filters, ifEmpty) {
  const status = reporter();
  /** @param {Claim} claim @param {string} step @param {object} body @returns {Promise<void>} */
  const take = (claim, step, body = {}) =>
    request("POST", pathOf(id, "claims", claim.id, step), body).then(list.refresh);
  /** @param {Claim} claim */
  const actions = (claim) => {
    const cancel = async () => (confirm(`Cancel the claim of ${claim.user}?`) ? take(claim, "cancel") : undefined);
    return [
      (claim.state === "held" || claim.state === "expired") &&
        status.button("Confirm", () => take(claim, "confirm", { revive: true })),
      claim.state !== "cancelled" && claim.state !== "expired" && status.button("Cancel", cancel, "danger"),
    ];
  };
  /** @param {Claim[]} claims */
  const draw = (claims) =>
    table(
      ["User", "State", "For", "Total", "Since", ""],
      claims.map((claim) => [
        claim.user,
        badge(claim.state, claim.position ? `waiting, no. ${claim.position}` : claim.state),
        unitsOf(claim),
        money(claim.total, currency),
        time(claim.created_at),
        actions(claim),
      ]),
      ifEmpty,
    );
  const list = pagedList(pathOf(id, "claims"), filters, draw, 2000);
  return { restart: list.restart, elements: [status.element, list.element] };
}

/** @param {Resource} resource */
function seatsCard({ id, currency }) {
  const [details, status] = [row(quiet("Choose a seat to see who has it, or to block it.")), reporter()];
  let picked = "";
  /** @param {import("../types.js").Seat} seat */
  async function describe(seat) {
    /** @type {Claim | undefined} */
    const claim = seat.claim && (await get(pathOf(id, "claims", seat.claim)));
    const facts = [
      seat.id,
      seat.category,
      money(seat.price, currency),
      claim ? `${claim.state} for ${claim.user}` : seat.state,
    ];
    const toggle = async () => {
      await request("PATCH", pathOf(id, "seats", seat.id), { blocked: !seat.blocked });
      await Promise.all([
        map.refresh(),
        describe({ ...seat, blocked: !seat.blocked, state: seat.blocked ? "available" : "blocked" }),
      ]);
    };
    fill(
      details,
      h("p", {}, facts.filter(Boolean).join(" · ")),
      !claim && status.button(seat.blocked ? "Unblock" : "Block", toggle),
    );
  }
  details.classList.add("spread");
  const map = seatMap(id, {
    legend: ["available", "held", "confirmed", "blocked"].map((state) => [state, state]),
    canPick: () => true,
    isPicked: (seat) => seat.id === picked,
    onPick: (seat) => {
      picked = seat.id;
      void status.run(() => describe(seat))();
    },
  });
  return card("Seat map", map.element, details, status.element);
}

/** @param {Resource} resource */
export function saleCards(resource) {
  const user = h("input", { type: "search", input: () => claims.restart() });
  const states = select([["", "any"], ["confirmed"], ["held"], ["waiting"], ["cancelled"], ["expired"]], {
    change: () => claims.restart(),
  });
  const claims = claimList(resource, () => ({ user: user.value, state: states.value }), "No claims to show.");
  return [
    resource.kind === "seats" && seatsCard(resource),
    resource.waitlist &&
      card("Waitlist", claimList(resource, () => ({ state: "waiting" }), "Nobody is waiting.").elements),
    card("Claims", row(labelled("User", user), labelled("State", states)), claims.elements),
  ];
}
