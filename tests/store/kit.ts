import { onTestFinished } from "vitest";
import { openStore } from "../../src/store/open.js";

export async function open(store: string, options = {}) {
  const opened = await openStore({ store, cluster: "default", tablePrefix: "carillon_", ...options });
  onTestFinished(() => opened.close());
  return opened;
}
