import { suggest } from "../model/validate.js";
import { readProperties } from "./properties.js";
import { faultAt } from "./text.js";

export interface ExecutorProperties {
  name?: string;
  listen?: string;
  registry?: string;
}

const OPTIONS = { executor_name: "name", service_address: "listen", registry_address: "registry" } as const;
const KEYS = Object.keys(OPTIONS) as (keyof typeof OPTIONS)[];

/** Reads an executor.properties file. Keys of other programs may share it, but a misspelt key of ours is an error. */
export async function readExecutorProperties(path: string): Promise<ExecutorProperties> {
  const properties = await readProperties(path);
  const missing = KEYS.filter((key) => !properties.has(key));
  for (const [key, { where }] of properties) {
    const hint = Object.hasOwn(OPTIONS, key) ? "" : suggest(key, missing);
    if (hint) throw faultAt(where, `unknown key "${key}"${hint}`);
  }
  if (missing.length === KEYS.length) throw faultAt(path, `sets none of ${KEYS.join(", ")}`);

  const result: ExecutorProperties = {};
  for (const key of KEYS) {
    const setting = properties.get(key);
    if (!setting) continue;
    const { value, where } = setting;
    if (value === "") throw faultAt(where, `${key} is empty`);
    if (/^["']|\s#|\$\{/.test(value)) {
      throw faultAt(where, `${key} holds quotes, a comment or a placeholder, which would become part of its value`);
    }
    result[OPTIONS[key]] = value;
  }
  if (result.registry && !result.registry.includes("://")) {
    result.registry = `zookeeper://${result.registry.replace(/\s*,\s*/g, ",")}`;
  }
  return result;
}
