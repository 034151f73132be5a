/**
 * What this tab signs its requests with. A token is kept for the tab in `sessionStorage`, or for the browser in
 * `localStorage`.
 *
 * One tab cannot clear another's storage, and a message would miss a tab that is asleep or is reopened later. So each
 * sign-out leaves a new mark in `localStorage`, and a tab forgets its token when it finds a mark that it has not seen.
 */
import { forgetEveryDraft } from "./drafts.js";
import { SIGN_IN } from "./server.js";
import { Store } from "./store.js";
import { t } from "./words.js";

const TOKEN = "carillon.token";
const LAST_SIGN_OUT = "carillon.lastSignOut";

export interface Credential {
  /** Differs at each sign-in. */
  serial: number;
  /** With none, the browser's cookies say who is asking. */
  token: string | null;
  /** Whether the scheduler has ever taken it. */
  accepted?: boolean;
}

let serial = 0;

function storedCredential(): Credential | null {
  const token = SIGN_IN.by === "application" ? null : (sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN));
  return token === null && SIGN_IN.by === "token" ? null : { serial: ++serial, token };
}

/** Returns whether there has been a sign-out since this tab last looked. */
function catchUpWithSignOut(): boolean {
  const mark = localStorage.getItem(LAST_SIGN_OUT);
  if (mark === null || mark === sessionStorage.getItem(LAST_SIGN_OUT)) return false;
  sessionStorage.removeItem(TOKEN);
  forgetEveryDraft();
  sessionStorage.setItem(LAST_SIGN_OUT, mark);
  return true;
}

catchUpWithSignOut();

/** Null while signed out. */
export const credential = new Store(storedCredential());

/** Why the last credential was turned away, until that has been shown. */
export const refusal = new Store<string | undefined>(undefined);

export function followSignOut(): void {
  if (catchUpWithSignOut() && SIGN_IN.by !== "application") credential.set(null);
}

export function signOutEverywhere(): void {
  localStorage.removeItem(TOKEN);
  localStorage.setItem(LAST_SIGN_OUT, String(Math.random()));
  followSignOut();
}

/** Unless it is to be remembered, the token is for this tab alone, and one that is remembered stays so. */
export function signIn(token: string, remember: boolean): void {
  sessionStorage.removeItem(TOKEN);
  (remember ? localStorage : sessionStorage).setItem(TOKEN, token);
  refusal.set(undefined);
  credential.set(storedCredential());
}

/** Forgets what the scheduler has turned away. After a bad sign-in link, a remembered token takes its place. */
export function dropCredential(refused: Credential, reason: string): void {
  if (refused !== credential.value) return;
  if (refused.token === null) {
    if (refused.accepted && SIGN_IN.by === "provider") refusal.set(t("Your session has ended.", "你的会话已结束。"));
    return credential.set(null);
  }
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(TOKEN) === refused.token) storage.removeItem(TOKEN);
  }
  refusal.set(reason);
  credential.set(storedCredential());
}
