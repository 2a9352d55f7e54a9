// Whole events, from the organizer's side and the participants'.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answers,
  api,
  button,
  download,
  fillIn,
  look,
  makeLinks,
  MARKUP,
  open,
  region,
  sees,
  signIn,
  URL,
} from "./harness.js";

test("signing in, and the reference", async () => {
  const page = await open(URL);
  await page.getByLabel("Admin key").fill("wrong");
  await button(page, "Sign in").click();
  await sees(page, "That is not the admin key.");
  await look(page, "sign-in");
  const home = await signIn();
  await sees(home, "Nothing here yet");
  await sees(region(home, "Partitions"), "0 records");
  await look(home, "home-empty");
  await page.goto(`${URL}/docs`);
  await page.getByText("Claim units or seats").click();
  await sees(page, "Idempotency-Key");
  await sees(page, "waitlist_full");
  await look(page, "docs");
  await page.goto(`${URL}/r/private`);
  await sees(page, "personal link");
});

test("a seat sale", async () => {
  const admin = await signIn("#/new/seats");
  await fillIn(admin, {
    id: "hall",
    title: `Gala ${MARKUP}`,
    max_per_user: "4",
    price: "4500",
    currency: "EUR",
    opens_at: "2099-03-01T10:00",
  });
  await admin.getByLabel("Open to participants").check();
  await button(admin, "Create").click();
  await sees(admin, "hold_seconds: is needed");
  await fillIn(admin, { hold_seconds: "600" });
  await look(admin, "new-seats");
  await button(admin, "Create").click();
  await sees(admin, "There are no seats yet.");
  await look(admin, "seats-empty");
  assert.equal((await api("GET", "hall")).opens_at, "2099-03-01T01:00:00.000Z");

  const buffer = Buffer.from(`ID;Section\r\nA1-A12;Stalls\r\nB1-B14;Stalls\r\n${MARKUP};Box\r\n`);
  await admin.getByLabel("Seat list").setInputFiles({ name: "hall.csv", mimeType: "text/csv", buffer });
  await button(admin, "Check the file").click();
  await sees(admin, "27 added");
  await button(admin, "Import").click();
  await button(admin, "B1, available").click();
  await button(admin, "Block").click();
  await button(admin, "B1, blocked").waitFor();

  const [annsLink, bobsLink] = await makeLinks(admin, `ann ${MARKUP}\nbob`);
  await api("PATCH", "hall", { opens_at: new Date(Date.now() + 600_000) });
  const ann = await open(annsLink, { phone: true });
  await sees(ann, /(09|10):\d\d/);
  assert.ok(await button(ann, "Claim the best available").isDisabled());
  await look(ann, "participant-countdown");
  await api("PATCH", "hall", { opens_at: new Date(Date.now() + 3000) });
  await ann.reload();
  await button(ann, "A1, available").focus();
  for (const key of ["ArrowRight", "Enter", "ArrowRight", "Space"]) await ann.keyboard.press(key);
  await button(ann, "Claim A2, A3").dblclick();
  await sees(ann, "Seats: A2, A3 · €90.00");
  await ann.reload();
  await sees(ann, "Held for you");
  await look(ann, "participant-held");

  // The answer is lost and the page reloaded: the request is sent again, with its key.
  const bob = await open(bobsLink);
  const sent = new Promise(
    (resolve) => void bob.route("**/claims", (route) => route.fetch().then(resolve), { times: 1 }),
  );
  await button(bob, "Claim the best available").click();
  await sent;
  await bob.reload();
  await sees(bob, "Held for you");
  assert.equal((await api("GET", "hall/claims")).items.length, 2);

  await button(region(admin, "Claims").getByRole("row").filter({ hasText: MARKUP }), "Confirm").click();
  await sees(ann, "It is yours");
  await button(region(admin, "Claims").getByRole("row").filter({ hasText: "bob" }), "Cancel").click();
  await sees(bob, "Cancelled");
  await button(admin, "A2, confirmed").click();
  await sees(admin, `confirmed for ann ${MARKUP}`);
  await look(admin, "seats-busy");
  await admin.getByLabel("Format").selectOption("csv");
  assert.match(await download(admin, "Download"), /confirmed,2,,,"A2, A3",9000/);
});

test("a waitlist with an offer", async () => {
  const admin = await signIn("#/new/stock");
  await admin.getByLabel("Open to participants").check();
  await admin.getByLabel("Keep a waitlist").check();
  await fillIn(admin, {
    id: "club",
    title: "Pottery club",
    capacity: "1",
    "waitlist.limit": "2",
    "waitlist.offer_seconds": "600",
  });
  await button(admin, "Create").click();
  await sees(admin, "Nobody is waiting.");
  const [link] = await makeLinks(admin, "cy");
  for (const user of ["ann", "bob"]) await api("POST", "club/claims", { user });

  const cy = await open(link, { phone: true });
  await button(cy, "Join the waitlist").click();
  await sees(cy, "You are number 2");
  await api("POST", "club/claims", { user: "dee" });
  await admin.getByLabel("User to look up").fill("dee");
  await button(admin, "Look up").click();
  await sees(admin, "the waitlist was full");
  await sees(region(admin, "Waitlist"), "no. 2");
  await look(admin, "waitlist-busy");
  await button(region(admin, "Waitlist").getByRole("row").filter({ hasText: "bob" }), "Cancel").click();
  await sees(cy, "You are number 1");
  answers.push("2");
  await button(admin, "Change capacity").click();
  await sees(cy, "Time left");
  await look(cy, "participant-offer");
  await button(cy, "Accept").click();
  await sees(cy, "It is yours");

  await button(admin, "Pause").click();
  await button(admin, "Resume").waitFor();
  await button(cy, "Cancel").click();
  await sees(cy, "Cancelled");
  await admin.getByRole("link", { name: "Settings" }).click();
  await fillIn(admin, { "waitlist.limit": "" });
  await button(admin, "Save").click();
  await sees(admin, "Nobody is waiting.");
  assert.deepEqual((await api("GET", "club/settings")).waitlist, { offer_seconds: 600 });

  for (const [name, page] of Object.entries({ console: admin, participant: cy })) {
    await page.context().setOffline(true);
    await sees(page, "The server cannot be reached");
    await look(page, `${name}-offline`);
    await page.context().setOffline(false);
    await page.locator("#offline").waitFor({ state: "hidden" });
  }
  answers.push("club");
  await button(admin, "Delete").click();
  await sees(admin, "Events");
  assert.equal((await api("GET", "club")).code, "not_found");
});

test("a contest", async () => {
  const admin = await signIn("#/new/contest");
  await admin.getByLabel("Open to participants").check();
  await admin.getByLabel("Public").check();
  await button(admin, "Add challenge").click();
  await button(admin, "Add flag").click();
  const challenge = { id: "web", title: MARKUP, description: "Look closer.", points: "500", "flags[0].text": "CTF{x}" };
  await fillIn(admin, {
    id: "ctf",
    title: "Spring CTF",
    ...Object.fromEntries(Object.entries(challenge).map(([name, value]) => [`challenges[0].${name}`, value])),
  });
  await look(admin, "new-contest");
  await button(admin, "Create").click();
  await sees(admin, "Nobody has scored yet.");
  await look(admin, "contest-empty");

  const [link] = await makeLinks(admin, `user,team\nann,red ${MARKUP}`);
  const ann = await open(link, { phone: true });
  await ann.getByText("500 points").click();
  for (const [flag, reply] of [
    ["guess", "That is not the flag."],
    ["CTF{x}", "Correct! First blood! 500 points."],
  ]) {
    await ann.getByLabel("Flag").fill(flag);
    await ann.keyboard.press("Enter");
    await sees(ann, reply);
  }
  await api("POST", "ctf/flags", { user: "blue", challenge: "web", flag: "CTF{x}" });
  await admin.getByLabel("Team", { exact: true }).fill("green");
  await admin.getByLabel("Points, or minus points").fill("120");
  await button(admin, "Award").click();

  const crowd = await open(`${URL}/r/ctf`);
  await crowd.getByRole("cell", { name: "green" }).waitFor();
  assert.equal(await crowd.locator("polyline").count(), 3);
  for (const [name, page] of Object.entries({ "contest-busy": admin, "participant-contest": ann, scoreboard: crowd }))
    await look(page, name);
  await button(admin.getByRole("row").filter({ hasText: "red" }), "Ban").click();
  await crowd.getByRole("cell", { name: "red" }).waitFor({ state: "detached" });
  await button(admin, `Unban red ${MARKUP}`).click();
  await crowd.getByRole("cell", { name: "red" }).waitFor();
});

test("a counter", async () => {
  const admin = await signIn("#/new/counter");
  await admin.getByLabel("Open to participants").check();
  await fillIn(admin, { id: "cheers", initial: "41" });
  await button(admin, "Create").click();
  const fan = await open((await makeLinks(admin, "fan"))[0]);
  await button(fan, "Add one").click();
  await sees(admin.locator("#value"), "42");
  await look(fan, "participant-counter");
  await admin.goto(`${URL}/#/`);
  await sees(admin, "Spring CTF");
  await look(admin, "home-busy");
});
