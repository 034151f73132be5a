import { Store } from "./store.js";

const KEY = "carillon.token";

export const token = new Store(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY));

/** Why the last token was turned away, for the sign-in form to say. */
export const signOutReason = new Store<string | undefined>(undefined);

export function signOut(reason?: string): void {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  signOutReason.set(reason);
  token.set(null);
}

export function signIn(secret: string, remember: boolean): void {
  signOut();
  (remember ? localStorage : sessionStorage).setItem(KEY, secret);
  token.set(secret);
}

/** A sign-in link ends in `#token=…`. The entry is replaced, so Back does not bring the secret up again. */
export function takeTokenFromAddress(): void {
  const secret = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!secret) return;
  location.replace("#/");
  signIn(decodeURIComponent(secret), false);
}
