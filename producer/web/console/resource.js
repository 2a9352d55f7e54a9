// One resource, live.

import { get, now, pathOf, request } from "../api.js";
import { chart } from "../chart.js";
import { badge, card, fill, h, poll, quiet, redraw, reporter, row, stack, table } from "../dom.js";
import { count, KINDS, phaseBadges } from "../words.js";
import { contestCards } from "./contest.js";
import { exportCard, importCard, linksCard } from "./files.js";
import { ledgerCard } from "./ledger.js";
import { saleCards } from "./sale.js";

/** @typedef {import("../types.js").Resource} Resource */

const CHART_MILLIS = 60_000;
const COUNTS = /** @type {const} */ (["available", "held", "confirmed", "waiting", "value", "solves"]);

/** Charts of the ledger's growth and of the worst lag, since the page was opened. */
function activity() {
  const [requests, lag] = [stack(), stack()];
  /** @type {{at: number, seq: number, rate: number, lag: number}[]} */
  let samples = [];
  /** @param {Resource} resource @param {import("../types.js").Partition[]} partitions */
  const add = ({ seq = 0 }, partitions) => {
    const [at, last] = [now(), samples.at(-1)];
    if (last && at - last.at < 500) return;
    const rate = last ? Math.max(0, ((seq - last.seq) * 1000) / (at - last.at)) : 0;
    samples = [
      ...samples.filter((sample) => sample.at > at - CHART_MILLIS),
      { at, seq, rate, lag: Math.max(0, ...partitions.map((item) => item.lag_seconds)) },
    ];
    const draw = (/** @type {"rate" | "lag"} */ what) =>
      chart(
        what,
        [{ name: "", points: samples.map((sample) => [sample.at, sample[what]]) }],
        Math.min(samples[0].at, at - 10_000),
        at,
      );
    fill(requests, draw("rate"));
    fill(lag, draw("lag"));
  };
  return {
    add,
    element: h("div", { class: "columns" }, card("Requests a second", requests), card("Lag, in seconds", lag)),
  };
}

/** @param {string} id */
function webhooksCard(id) {
  const [list, status] = [stack(), reporter()];
  const element = Object.assign(card("Webhooks", list, status.element), { hidden: true });
  const refresh = poll(element, 3000, async () => {
    /** @type {{items: {index: number, url: string, delivered_seq: number, behind: number, failure: string | null}[]}} */
    const { items } = await get(pathOf(id, "webhooks"));
    element.hidden = items.length === 0;
    const rows = () =>
      items.map(({ index, url, delivered_seq, behind, failure }) => [
        new URL(url).host,
        count(behind),
        failure ? [badge("rejected", "failing"), " ", failure] : badge("open", "fine"),
        failure &&
          status.button("Try now", () =>
            request("POST", pathOf(id, "webhooks", index, "resend"), { after: delivered_seq }).then(refresh),
          ),
      ]);
    redraw(list, items, () => table(["Receiver", "Entries behind", "State", ""], rows(), ""));
  });
  return element;
}

/** @param {string} id */
export async function resourceView(id) {
  /** @type {Resource} */
  let resource = await get(pathOf(id));
  const [heading, tiles, charts, status] = [stack(), h("div", { class: "tiles" }), activity(), reporter()];
  /** @param {object} patch */
  const change = (patch) => request("PATCH", pathOf(id), patch).then(refresh);

  const pause = status.button("Pause", () => change({ paused: !resource.paused }));
  const resize = status.button("Change capacity", async () => {
    const capacity = prompt(
      "New capacity (a number, or unlimited). Lowering it takes nobody's place away.",
      String(resource.capacity),
    )?.trim();
    if (capacity) await change({ capacity: /^\d+$/.test(capacity) ? Number(capacity) : capacity });
  });
  const erase = async () => {
    if (prompt(`This erases all claims and the ledger for good. Type ${id} to go on.`) !== id) return;
    await request("DELETE", `${pathOf(id)}?force=true`);
    location.hash = "#/";
  };
  const actions = row(
    pause,
    resource.kind === "stock" && resize,
    h("a", { class: "button", href: `#/edit/${id}` }, "Settings"),
    status.button("Delete", erase, "danger"),
  );

  function draw() {
    document.title = `${resource.title ?? id} · firstcome`;
    const publicPage = resource.public && [" · ", h("a", { href: `/r/${id}` }, "public page")];
    const about = () => quiet(phaseBadges(resource, now()), ` ${KINDS[resource.kind]} · ${id}`, publicPage);
    redraw(heading, [resource.title, about().textContent], () => [h("h1", {}, resource.title ?? id), about()]);
    fill(pause, resource.paused ? "Resume" : "Pause");
    const shown = COUNTS.filter((name) => resource[name] !== undefined);
    fill(
      tiles,
      shown.map((name) =>
        h("div", { class: "card" }, h("span", { class: "big", id: name }, count(resource[name])), h("small", {}, name)),
      ),
    );
  }
  const refresh = poll(tiles, 1000, async () => {
    const partitions = get("/v1/partitions").catch(() => ({ items: [] }));
    resource = await get(pathOf(id));
    draw();
    charts.add(resource, (await partitions).items);
  });
  draw();

  const { kind } = resource;
  const own = kind === "contest" ? contestCards(id) : kind === "counter" ? [] : saleCards(resource);
  const importer = (kind === "seats" || kind === "contest") && importCard(resource);
  const isBare = kind === "seats" && resource.available === 0 && !resource.confirmed && !resource.held;
  const top = h("div", { class: "row spread" }, heading, actions);
  const files = h("div", { class: "columns" }, !isBare && importer, linksCard(id), exportCard(resource));
  return h(
    "main",
    {},
    top,
    status.element,
    isBare && importer,
    tiles,
    charts.element,
    own,
    ledgerCard(resource),
    webhooksCard(id),
    files,
  );
}
