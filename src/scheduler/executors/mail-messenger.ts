/** Runs on the watchdog's thread of a node that has tasks. It tells the other nodes, through the store, that they live. */
import type { Messenger } from "../../executor/watchdog/watchdog.js";
import { replaceAliveMail, withdrawAliveMail } from "../../store/cluster/mail.js";
import { openStore, type StoreOptions } from "../../store/open.js";

export interface MailMessengerSettings extends StoreOptions {
  node: string;
}

export async function openMessenger({ node, ...options }: MailMessengerSettings): Promise<Messenger> {
  const store = await openStore(options);
  const db = store.db.separate({ size: 1, deadline: 3000 });
  return {
    send: (message) => replaceAliveMail(db, node, JSON.stringify(message)),
    async close() {
      // A letter that is left is read and deleted some time, or goes with its node.
      await withdrawAliveMail(db, node).catch(() => {});
      await db.close();
      await store.close();
    },
  };
}
