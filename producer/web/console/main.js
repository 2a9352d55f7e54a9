// The organizer's console: signing in, and which view an address shows.

import { get, Problem, persistently, session } from "../api.js";
import { card, fill, h, labelled, quiet, reporter } from "../dom.js";
import { editor } from "./editor.js";
import { home } from "./home.js";
import { resourceView } from "./resource.js";

const signOut = h("button", { click: () => setKey("") }, "Sign out");
const brand = h(
  "a",
  { class: "brand", href: "#/" },
  h("img", { src: "/web/icon.svg", alt: "", width: 24 }),
  "firstcome",
);
const view = h("div");
document.body.append(h("header", {}, brand, h("a", { href: "/docs" }, "API"), signOut), view);

/** It lasts as long as the tab. @param {string} key */
function setKey(key) {
  sessionStorage.setItem("admin key", key);
  return show();
}

function signIn() {
  const [key, status] = [
    h("input", { type: "password", required: true, autofocus: true, pattern: "[ -~]+" }),
    reporter(),
  ];
  const submit = status.run(async () => {
    session.credential = key.value.trim();
    await get("/v1/partitions").catch((error) => {
      throw error instanceof Problem && !error.isPassing ? new Error("That is not the admin key.") : error;
    });
    await setKey(session.credential);
  });
  const form = h(
    "form",
    { submit },
    labelled("Admin key", key),
    h("button", { class: "primary" }, "Sign in"),
    status.element,
  );
  return h("main", { class: "sign-in" }, card("Sign in", form, quiet("The server printed the key when it started.")));
}

async function show() {
  const address = location.hash;
  session.credential = sessionStorage.getItem("admin key") ?? "";
  session.onUnauthorized = session.credential ? () => setKey("") : () => {};
  signOut.hidden = !session.credential;
  if (!session.credential) return void fill(view, signIn());

  const [, page, name] = address.split("/").map(decodeURIComponent);
  const open = async () =>
    page === "resource"
      ? resourceView(name)
      : page === "edit" || page === "new"
        ? editor(page === "edit", name)
        : home();
  const main = await persistently(open).catch((error) =>
    h("main", {}, card("This page cannot be shown", quiet(error.message), h("a", { href: "#/" }, "All events"))),
  );
  if (address === location.hash && session.credential) fill(view, main);
}

addEventListener("hashchange", show);
await show();
