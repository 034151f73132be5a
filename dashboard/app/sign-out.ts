import { request } from "./api.js";
import { credential, signOutEverywhere } from "./credential.js";
import { SIGN_IN } from "./server.js";

/** Rejects if there may be a session, and the scheduler could not end it. */
export async function signOut(): Promise<void> {
  if (credential.value?.token) signOutEverywhere();
  if (SIGN_IN.by !== "provider") return;
  const { next } = (await request("sso/sign-out", { method: "POST" })) as { next: string | null };
  signOutEverywhere();
  if (next) location.assign(next);
}
