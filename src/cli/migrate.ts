import type { Command } from "commander";
import { addCommand } from "./kit/command.js";
import { print, printJson, withProgress } from "./kit/output.js";
import { addFlags, requireStoreFlag, type StoreFlags, storeFlags, storeOptions } from "./kit/settings.js";

async function migrate(flags: StoreFlags & { json?: boolean }): Promise<void> {
  const { z } = await import("zod");
  const { validate } = await import("../model/validate.js");
  const { openStore, storeFields } = await import("../store/open.js");
  const options = validate(z.object(storeFields), storeOptions(flags));
  const store = await withProgress("Migrating", () => openStore(options));
  await store.close();

  const { from, to } = store.schema;
  if (flags.json) return printJson({ store: store.label, from, to });
  print(
    from === to
      ? `${store.label} is up to date, at schema version ${to}`
      : `Migrated ${store.label} from schema version ${from} to ${to}`,
  );
}

export function addMigrateCommand(program: Command): void {
  const command = addCommand(program, "migrate", "create or upgrade the store's tables, as a scheduler does at start", [
    "carillon migrate --store postgres://owner@db/carillon",
  ]);
  addFlags(command, storeFlags(), requireStoreFlag()).option("--json", "print JSON, for scripts").action(migrate);
}
