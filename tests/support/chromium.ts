import { type Browser, chromium } from "playwright-core";
import { programPath } from "./programs.js";

const QUIET = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-first-run",
  "--disable-quic",
];

export const launchChromium = (): Promise<Browser> =>
  chromium.launch({ executablePath: programPath("chromium"), args: QUIET });
