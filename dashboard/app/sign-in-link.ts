import { refusal, signIn } from "./credential.js";
import { decode } from "./route.js";
import { SIGN_IN } from "./server.js";
import { Store } from "./store.js";
import { t } from "./words.js";

/** A link that was copied from a sentence or a terminal often ends in a sign that is no part of the token. */
function tokenIn(text: string): string | undefined {
  return (/^carillon_[0-9a-f]{64}(?!\w)/.exec(text) ?? /^[!-~]+/.exec(decode(text)))?.[0];
}

/** What the address said when single sign-on sent the browser back without a session. Anyone can write an address. */
export const signOnFailure = new Store<string | undefined>(undefined);

/** A sign-in link ends in `#token=…`. The entry is replaced, so Back does not bring the secret up again. */
export function followSignInLink(): void {
  const [, kind, text = ""] = /^#(token|failure)=(.*)/.exec(location.hash) ?? [];
  if (!kind) return;
  location.replace("#/");
  if (kind === "failure") return signOnFailure.set(text);
  if (SIGN_IN.by === "application") return;
  const token = tokenIn(text);
  if (token) signIn(token, false);
  else refusal.set(t("The link holds no token.", "该链接不含令牌。"));
}
