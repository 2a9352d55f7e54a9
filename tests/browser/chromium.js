// The installed Chromium, started headless.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";
const executablePath = execFileSync("sh", ["-c", find]).toString().trim();
export const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
