import { z } from "zod";
import { processFields } from "../../executor/start-options.js";
import { parseSecrets } from "../../link/secret.js";
import { CarillonError } from "../../model/errors.js";
import { labelsSchema } from "../../model/fields.js";
import { validate } from "../../model/validate.js";
import { builtInRegistry } from "../../registry/built-in.js";
import { parseSeeds } from "../../runtime/address.js";
import { listen } from "../../runtime/listener.js";
import type { Logger } from "../../runtime/logger.js";
import { adminListener } from "./admin.js";
import { Gateway } from "./gateway.js";

export interface StartGatewayOptions {
  /** The access token of XXL-JOB's executors. */
  token: string | undefined;
  listen: string;
  /** Any node, or several separated by commas. */
  scheduler: string;
  secret: string;
  name?: string | undefined;
  cluster?: string | undefined;
  concurrency?: number | undefined;
  tls?: { cert: string; key: string } | undefined;
  ca?: string | undefined;
  logger: Logger;
}

export interface RunningGateway {
  url: string;
  stop(): Promise<void>;
}

const { cluster, concurrency, ca } = processFields;
const settingsSchema = z.object({ cluster, concurrency, ca, name: labelsSchema.element.default("xxl-job") });

function checkToken(given = ""): string {
  const token = given.trim();
  const advice =
    "Give CARILLON_XXL_JOB_TOKEN and every executor's accessToken one value, as from: openssl rand -hex 32";
  const refuse = (fault: string): CarillonError => new CarillonError("invalid", `${fault}. ${advice}`);
  if (token === "") throw refuse("The gateway needs the executors' access token");
  if (token === "default_token") throw refuse("The access token is XXL-JOB's default, which everyone knows");
  if (/[^ -~]/.test(token)) throw refuse("The access token has a character that an HTTP header cannot carry");
  return token;
}

/** Does not wait for a scheduler that is down, but fails if one refuses its secret or cluster. */
export async function startGateway(options: StartGatewayOptions): Promise<RunningGateway> {
  const { logger, tls } = options;
  const token = checkToken(options.token);
  const settings = validate(settingsSchema, options);
  const [secrets, seeds] = [parseSecrets(options.secret), parseSeeds(options.scheduler)];

  const listener = await listen({ address: options.listen, tls });
  const gateway = new Gateway({ ...settings, token, logger });
  listener.server.on(
    "request",
    adminListener({
      token,
      logger,
      register: (registered) => gateway.hear({ registered }),
      unregister: (unregistered) => gateway.hear({ unregistered }),
      callBack: (callbacks) => gateway.callBack(callbacks),
      whyUnready: () => gateway.whyUnready,
    }),
  );
  const dialling = builtInRegistry({ ...settings, secrets, logger }).join({
    pool: settings.name,
    address: undefined,
    seeds,
    attach: (channel, onNodes) => gateway.links.attach(channel, onNodes),
  });
  const stop = async (): Promise<void> => {
    await dialling.stop();
    await gateway.stop();
    await listener.close();
  };
  await dialling.ready.catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return { url: listener.url, stop };
}
