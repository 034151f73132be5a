/** Who a request comes from. */
import { CarillonError } from "../model/errors.js";
import type { Actor, Services } from "../operations/calls/operation.js";
import { authenticate } from "../operations/security/authenticate.js";

/** The application can be asked who someone is only while it handles a request, so their event stream must end some time. */
const APPLICATION_VOUCHES_FOR = 5 * 60_000;

export function bearerOf({ headers }: Request): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1];
}

export async function callerWithToken(services: Services, secret: string | undefined): Promise<Actor> {
  if (secret !== undefined) return authenticate(services, secret);
  throw new CarillonError("unauthorized", 'this needs a token, in the header "Authorization: Bearer TOKEN"');
}

/** For someone whom the application's own login has let in. */
export function callerVouchedFor({ now }: Services, actor: Actor): Actor {
  const until = now() + APPLICATION_VOUCHES_FOR;
  const lapse = (): CarillonError => new CarillonError("unavailable", "your sign-in must be checked; connect again");
  return { ...actor, whyLapsed: async () => (now() < until ? undefined : lapse()) };
}
