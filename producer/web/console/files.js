// Uploads and downloads.

import { call, decided, pathOf, withQuery } from "../api.js";
import { card, fill, h, labelled, quiet, reporter, row, select, stack } from "../dom.js";
import { count } from "../words.js";

/** @typedef {import("../types.js").Resource} Resource */

/** @param {Response} response @param {string} name */
async function save(response, name) {
  const link = h("a", { href: URL.createObjectURL(await response.blob()), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return `Saved ${name}.`;
}

/** A file, or typed text in its place. @param {string} fileLabel @param {string} textLabel @param {string} example */
function fileOrText(fileLabel, textLabel, example) {
  /** @type {(other: {value: string}) => void} */
  const clear = (other) => {
    other.value = "";
  };
  /** @type {HTMLInputElement} */
  const file = h("input", { type: "file", change: () => clear(text) });
  const text = h("textarea", { placeholder: example, input: () => clear(file) });
  const read = () => {
    if (!file.files?.[0] && !text.value.trim()) throw new Error("Choose a file first, or type the list.");
    return file.files?.[0] ?? new Blob([text.value]);
  };
  return { read, elements: [labelled(fileLabel, file), labelled(textLabel, text)] };
}

/** @param {Resource} resource */
export function importCard({ id, kind }) {
  const isSeats = kind === "seats";
  const source = isSeats
    ? fileOrText("Seat list: CSV, xlsx or a pretix plan", "Or ranges", "A1-A20\nB1-B24")
    : fileOrText("CTFd's challenges: CSV or xlsx", "Or paste it", "name,value,flags");
  const decimals = select([
    ["", "it has none"],
    ["2", "45.00, with cents"],
    ["0", "4500, in the smallest unit"],
    ["3", "45.000, with three decimals"],
  ]);
  const [preview, status] = [stack(), reporter()];
  /** @param {boolean} dry_run */
  const send = async (dry_run) =>
    (
      await call("POST", withQuery(pathOf(id, "import"), { dry_run, price_decimals: decimals.value }), source.read())
    ).json();
  const apply = async () => {
    await decided((await send(false)).answer);
    // Opens the page again, with what is now in it.
    dispatchEvent(new Event("hashchange"));
    scrollTo(0, 0);
  };
  const check = async () => {
    fill(preview);
    const report = await send(true);
    const changes = ["added", "changed", "removed"].filter((what) => report[what].count > 0);
    const lines = changes.map(
      (what) =>
        `${count(report[what].count)} ${what}: ${report[what].first.join(", ")}${report[what].count > 10 ? ", …" : ""}`,
    );
    const all = [...lines, `${count(report.unchanged)} unchanged`, ...report.notes];
    fill(
      preview,
      all.map((line) => h("p", {}, line)),
      row(status.button("Import", apply, "primary")),
    );
  };
  const inputs = [...source.elements, isSeats && labelled("Prices in the file look like", decimals)];
  const form = h(
    "form",
    { submit: status.run(check), input: () => fill(preview) },
    inputs,
    row(h("button", {}, "Check the file")),
  );
  const about = isSeats
    ? "Columns: id, and if you like section, row, category, price, blocked."
    : "It replaces the list of challenges.";
  return card(isSeats ? "Upload seats" : "Upload challenges", quiet(about), form, preview, status.element);
}

/** @param {string} id */
export function linksCard(id) {
  const [source, status] = [fileOrText("People: CSV or xlsx", "Or one person a line", ""), reporter()];
  const base = h("input", { type: "url", required: true, value: location.origin });
  const submit = status.run(async () =>
    save(await call("POST", withQuery(pathOf(id, "links"), { base: base.value }), source.read()), `${id}-links.csv`),
  );
  const form = h(
    "form",
    { submit },
    source.elements,
    labelled("Address that they will open", base),
    row(h("button", {}, "Make links")),
  );
  return card(
    "Personal links",
    quiet("A column user, email or name; for a contest also team. Each link lasts 90 days."),
    form,
    status.element,
  );
}

/** @param {Resource} resource */
export function exportCard({ id, kind }) {
  const what = select(
    kind === "contest" ? [["scoreboard"], ["ledger"]] : kind === "counter" ? [["ledger"]] : [["claims"], ["ledger"]],
  );
  const [format, status] = [
    select([
      ["xlsx", "Excel"],
      ["csv", "CSV"],
      ["jsonl", "JSON Lines"],
    ]),
    reporter(),
  ];
  const submit = status.run(async () => {
    status.say("Exporting…");
    return save(
      await call("GET", withQuery(pathOf(id, "export", what.value), { format: format.value })),
      `${id}-${what.value}.${format.value}`,
    );
  });
  return card(
    "Export",
    h("form", { submit }, row(labelled("What", what), labelled("Format", format)), row(h("button", {}, "Download"))),
    status.element,
  );
}
