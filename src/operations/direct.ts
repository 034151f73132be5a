import { z } from "zod";
import { AlertObserver } from "../alerts/run-observer.js";
import { Keyring } from "../alerts/keyring.js";
import { parseSecrets } from "../link/secret.js";
import { Events } from "../model/events.js";
import { validate } from "../model/validate.js";
import { readDatabaseTime } from "../store/cluster/clock.js";
import { jobNumbers } from "../store/jobs/numbers.js";
import { openStore, storeFields } from "../store/open.js";
import { type Api, createApi } from "./api.js";
import { invoke } from "./calls/invoke.js";
import type { Actor, Services } from "./calls/operation.js";

const optionsSchema = z.object(storeFields);
const COMMAND_LINE: Actor = { name: "command line", role: "admin" };

/** Runs `work` with the API straight on a store. No node is started, so nothing fires and no token is needed. */
export async function withStore<T>(options: z.input<typeof optionsSchema>, work: (api: Api) => Promise<T>): Promise<T> {
  const store = await openStore(validate(optionsSchema, options));
  try {
    const { db } = store;
    // The nodes go by the store's clock, whatever this host's says.
    const offset = (await readDatabaseTime(db)) - Date.now();
    const secret = process.env.CARILLON_SECRET;
    const services: Services = {
      db,
      now: () => Date.now() + offset,
      events: new Events(() => {}),
      recorder: { name: "direct", observers: [new AlertObserver()] },
      keyring: new Keyring(secret ? parseSecrets(secret) : [], store),
      reserveJobs: jobNumbers(db),
      written: () => {},
    };
    return await work(createApi((call) => invoke(services, { ...call, actor: COMMAND_LINE })));
  } finally {
    await store.close();
  }
}
