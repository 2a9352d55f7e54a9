// Prints the seconds that the console takes to open the sale r0, find a user in its ledger, and open the hall.

import { browser } from "../tests/browser/chromium.js";

const page = await browser.newPage();
await page.goto(`${process.env.FIRSTCOME_URL}/#/resource/r0`);
await page.getByLabel("Admin key").fill(process.env.FIRSTCOME_ADMIN_KEY ?? "");

const began = performance.now();
await page.keyboard.press("Enter");
await page.getByRole("button", { name: "Cancel" }).first().waitFor();
await page.getByLabel("User to look up").fill("u0");
await page.keyboard.press("Enter");
await page.getByText("Claim 1", { exact: true }).waitFor();
await page.evaluate(() => (location.hash = "#/resource/hall"));
await page.locator(".seat").first().waitFor();
console.log(String((performance.now() - began) / 1000));
await browser.close();
