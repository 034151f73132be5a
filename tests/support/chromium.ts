import { type Browser, chromium } from "playwright-core";
import { programPath } from "./programs.js";

const QUIET = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-first-run",
  "--disable-quic",
];

/** Chromium heeds only the last list that it is given, so this one repeats what matters here of Playwright's. */
const UNWANTED_FEATURES = [
  // Each window would load its address bar's suggestions as pages, which costs more than opening the dashboard.
  ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"],
  // These call other hosts.
  ["AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints", "PreconnectToSearch"],
  // These get in the way of Playwright's control of pages and requests.
  ["AvoidCorsURLLoaderRestartOnRedirect", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose"],
  ["HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "PaintHolding", "ThirdPartyStoragePartitioning"],
].flat();

export const launchChromium = (): Promise<Browser> =>
  chromium.launch({
    executablePath: programPath("chromium"),
    args: [...QUIET, `--disable-features=${UNWANTED_FEATURES.join()}`],
  });
