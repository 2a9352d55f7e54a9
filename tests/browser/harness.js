// Drives the installed Chromium against the service at FIRSTCOME_URL.
// With SCREENSHOTS set to a folder, `look` saves each page there, wide and narrow.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after } from "node:test";
import { browser } from "./chromium.js";

/** @typedef {import("playwright-core").Page} Page */

export const URL = process.env.FIRSTCOME_URL ?? "";
const KEY = process.env.FIRSTCOME_ADMIN_KEY ?? "";
export const MARKUP = "<img src=x onerror=alert(1)>";

/** @type {string[]} */
const faults = [];
after(async () => {
  await browser.close();
  assert.deepEqual(faults, []);
});

/** @param {string} url */
export async function open(url, { phone = false } = {}) {
  const viewport = phone ? { width: 375, height: 720 } : { width: 1200, height: 800 };
  const page = await (await browser.newContext({ viewport, timezoneId: "Asia/Seoul", locale: "en-GB" })).newPage();
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on(
    "console",
    (message) =>
      /Content Security|Trusted|TypeError|ReferenceError/.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => !request.url().replace("blob:", "").startsWith(URL) && faults.push(request.url()));
  page.on("dialog", (dialog) =>
    dialog.type() === "alert" ? faults.push("a script ran") : dialog.accept(answers.shift()),
  );
  await page.goto(url);
  return page;
}

/** What the next prompts are answered with. @type {string[]} */
export const answers = [];

export async function signIn(hash = "") {
  const page = await open(`${URL}/${hash}`);
  await page.getByLabel("Admin key").fill(KEY);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { level: 1 }).waitFor();
  return page;
}

/** @param {string} method @param {string} path @param {object} [body] */
export async function api(method, path, body) {
  const headers = { Authorization: `Bearer ${KEY}`, Prefer: "wait=30" };
  return (await fetch(`${URL}/v1/resources/${path}`, { method, headers, body: JSON.stringify(body) })).json();
}

/** @param {Page | import("playwright-core").Locator} within @param {string | RegExp} text */
export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** @param {Page | import("playwright-core").Locator} within @param {string} name */
export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** @param {Page} page @param {string} name */
export const region = (page, name) => page.getByRole("region", { name, exact: true });

/** @param {Page} page @param {Record<string, string>} values By the name of each field. */
export async function fillIn(page, values) {
  for (const [name, value] of Object.entries(values)) await page.locator(`[name="${name}"]`).fill(value);
}

/** @param {Page} page @param {string} name */
export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFile(await file.path(), "utf8");
}

/** @param {Page} page @param {string} people */
export async function makeLinks(page, people) {
  await page.getByLabel("Or one person a line").fill(people);
  return [...((await download(page, "Make links")).match(/http\S+/g) ?? [])];
}

/** Checks that no markup got in and that the page fits a phone. @param {Page} page @param {string} name */
export async function look(page, name) {
  assert.equal(await page.locator("main img").count(), 0);
  const before = page.viewportSize();
  for (const width of [1200, 375]) {
    await page.setViewportSize({ width, height: 720 });
    assert.ok(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      `${name} is wider than ${width} px`,
    );
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${width}.png`, fullPage: true });
  }
  if (before) await page.setViewportSize(before);
}
