// Claiming places or seats, waiting, accepting an offer and cancelling.

import { getAll, now, pathOf } from "../api.js";
import { card, fill, h, labelled, quiet, redraw, reporter, row, select, stack } from "../dom.js";
import { seatMap } from "../seats.js";
import { count, countdown, money, unitsOf } from "../words.js";
import { id, me, resume, send } from "./session.js";

/** @typedef {import("../types.js").Claim} Claim */

const isLive = (/** @type {Claim} */ claim) => claim.state !== "cancelled" && claim.state !== "expired";

/** @param {import("../types.js").Resource} resource @returns {import("./main.js").View} */
export function saleView(resource) {
  const [mine, left, status] = [stack(), quiet(), reporter()];
  const most = resource.max_per_user === "unlimited" ? 1000 : (resource.max_per_user ?? 1);
  /** @type {Map<number, Claim>} */
  const claims = new Map();
  /** @type {Set<string>} */
  const picked = new Set();
  // Once there is a claim, the form is shown only on request, so a stray click cannot take a second place.
  let [isLoaded, wantsMore] = [!me, false];

  const reload = async () => {
    if (me && resource.open_to_users)
      for (const claim of await getAll(pathOf(id, "claims"))) claims.set(claim.id, claim);
    isLoaded = true;
  };
  /** @param {Promise<unknown>} sending */
  const settle = async (sending) => {
    try {
      await sending;
      wantsMore = false;
    } finally {
      picked.clear();
      await Promise.all([reload(), map?.refresh()]);
      draw(!submit.disabled);
    }
  };
  /** @param {Claim} claim @param {string} step */
  const take = (claim, step) => settle(send(["claims", claim.id, step], {}, status.say));

  /** @param {Claim} claim */
  function describe(claim) {
    const needsPayment = resource.hold_seconds !== undefined;
    const headline = {
      waiting: `You are number ${claim.position} on the waitlist`,
      held: needsPayment ? "Held for you until it is paid" : "It is your turn",
      confirmed: "It is yours",
      cancelled: "Cancelled",
      expired: "Your time ran out",
    }[claim.state];
    const cancel = async () =>
      confirm("Give up your place? You cannot get it back.") ? take(claim, "cancel") : undefined;
    const total = claim.total === undefined ? "" : ` · ${money(claim.total, resource.currency)}`;
    return card(
      `Claim ${claim.id}`,
      h("p", { class: `big ${claim.state}`, "aria-live": "polite" }, headline),
      h("p", {}, `${claim.seats ? "Seats" : "Places"}: ${unitsOf(claim)}${total}`),
      claim.state === "held" && h("p", { "data-until": claim.expires_at }),
      row(
        claim.state === "held" && !needsPayment && status.button("Accept", () => take(claim, "confirm"), "primary"),
        isLive(claim) && !(needsPayment && claim.state === "confirmed") && status.button("Cancel", cancel, "danger"),
      ),
    );
  }

  const quantity = h("input", { type: "number", min: 1, max: most, value: 1, required: true });
  const priced = (resource.categories ?? []).map(({ name, price }) => [
    name,
    [name, money(price, resource.currency)].filter(Boolean).join(" · "),
  ]);
  const category = select([["", "Any"], ...priced]);
  const choices = row(most > 1 && labelled("How many", quantity), priced.length > 1 && labelled("Category", category));
  const submit = h("button", { class: "primary" });
  const map =
    resource.kind === "seats"
      ? seatMap(id, {
          legend: [
            ["available", "free"],
            ["blocked", "taken"],
          ],
          canPick: (seat) => Boolean(me) && seat.state === "available",
          isPicked: (seat) => picked.has(seat.id),
          onPick: (seat) => {
            if (!picked.delete(seat.id)) picked.add(seat.id);
            if (picked.size > most) picked.delete([...picked][0]);
          },
        })
      : null;
  const body = () =>
    picked.size > 0
      ? { seats: [...picked] }
      : { quantity: quantity.valueAsNumber, category: category.value || undefined };
  const form = h(
    "form",
    { submit: status.run(() => settle(send(["claims"], body(), status.say))) },
    map?.element,
    me && [choices, submit],
  );
  const offer = card(me ? "Get your place" : "Availability", left, form);
  const more = row(h("button", { click: () => (wantsMore = true) }, "Claim more"));

  /** @param {boolean} canSend */
  function draw(canSend) {
    const live = [...claims.values()].filter(isLive);
    const shown = live.length > 0 ? live : [...claims.values()].slice(-1);
    redraw(mine, shown, () => shown.map(describe));
    for (const clock of mine.querySelectorAll("[data-until]"))
      fill(clock, `Time left: ${countdown(Date.parse(clock.getAttribute("data-until") ?? "") - now())}`);
    offer.hidden = !isLoaded || (live.length > 0 && !wantsMore);
    more.hidden = !isLoaded || !offer.hidden || live.reduce((units, claim) => units + claim.quantity, 0) >= most;

    const isFull = resource.available === 0;
    const facts = [
      isFull ? "Sold out" : `${count(resource.available)} left`,
      resource.waiting && `${count(resource.waiting)} waiting`,
      money(resource.price, resource.currency),
    ];
    redraw(left, facts, () => facts.filter(Boolean).join(" · "));
    const label =
      picked.size > 0
        ? `Claim ${[...picked].join(", ")}`
        : isFull && resource.waitlist
          ? "Join the waitlist"
          : map
            ? "Claim the best available"
            : "Claim";
    redraw(submit, label, () => label);
    [submit.disabled, choices.hidden] = [!canSend, picked.size > 0];
  }

  void status.run(() => settle(resume(status.say)))();
  return {
    elements: [mine, more, offer, status.element],
    draw,
    reload,
    hear: ({ type, data }) => {
      if (type === "position" || type.startsWith("claim.")) claims.set(data.id, data);
    },
  };
}
