// All resources, and the partitions.

import { get } from "../api.js";
import { badge, card, h, poll, redraw, row, stack, table } from "../dom.js";
import { count, KINDS } from "../words.js";
import { pagedList } from "./paging.js";

/** @typedef {import("../types.js").Resource} Resource */

/** @param {Resource} resource */
function summary({ kind, available, held, confirmed, waiting, value }) {
  if (kind === "contest" || kind === "counter") return count(value);
  return [
    `${count(confirmed)} confirmed`,
    held && `${count(held)} held`,
    `${count(available)} left`,
    waiting && `${count(waiting)} waiting`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function partitions() {
  const element = stack();
  poll(element, 2000, async () => {
    /** @type {{items: import("../types.js").Partition[]}} */
    const { items } = await get("/v1/partitions");
    const rows = () =>
      items.map((item) => [
        item.partition,
        item.stopped ? [badge("stopped"), " ", item.stopped] : (item.owner ?? badge("stopped", "no owner")),
        `${count(item.lag ?? "?")} records, ${item.lag_seconds.toFixed(1)} s`,
        count(Math.round(item.rate)),
        item.busiest
          .slice(0, 3)
          .map((busy) => busy.resource)
          .join(", "),
      ]);
    redraw(element, items, () =>
      table(["Partition", "Owner", "Lag", "Requests/s", "Busiest"], rows(), "Kafka shows no partitions."),
    );
  });
  return card("Partitions", element);
}

export function home() {
  document.title = "firstcome";
  /** @param {Resource[]} resources */
  const draw = (resources) =>
    table(
      ["Name", "Kind", "Now"],
      resources.map((resource) => [
        h("a", { href: `#/resource/${resource.id}` }, resource.title ?? resource.id),
        KINDS[resource.kind],
        summary(resource),
      ]),
      "Nothing here yet. Choose what to make above.",
    );
  const makers = Object.entries(KINDS).map(([kind, words]) =>
    h("a", { class: "button", href: `#/new/${kind}` }, `+ ${words}`),
  );
  const heading = h("div", { class: "row spread" }, h("h1", {}, "Events"), row(makers));
  return h(
    "main",
    {},
    heading,
    h("section", { class: "card" }, pagedList("/v1/resources", () => ({}), draw, 2000).element),
    partitions(),
  );
}
