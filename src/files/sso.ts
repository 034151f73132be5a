import { z } from "zod";
import { type SsoOptions, ssoSchema } from "../http/sso/settings.js";
import { validate } from "../model/validate.js";
import { parseDocument } from "./document.js";
import { settleScalars, type Shape } from "./scalars.js";
import { decode, faultAt, readBytes } from "./text.js";

/** Reads and validates the YAML or JSON file that sets up single sign-on. */
export async function readSsoFile(path: string): Promise<SsoOptions> {
  const { document, locate } = parseDocument(path, decode(path, await readBytes(path)));
  if (document === undefined) throw faultAt(path, "is empty");
  try {
    const options = settleScalars(document, z.toJSONSchema(ssoSchema, { io: "input" }) as Shape);
    validate(ssoSchema, options);
    return options as SsoOptions;
  } catch (error) {
    throw locate(error);
  }
}
