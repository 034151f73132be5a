/**
 * Each folder here is a small application that uses the packed product, as a user's would. They share one package.json
 * and lock file: to add a library, run `npm install --ignore-scripts NAME` in this folder.
 */
import { cpSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { askGlobalSetup } from "../support/stores.js";
import { APPLICATIONS, COPIES, LIBRARIES } from "./install.js";

/** For a hook that may be the one to wait for the installation. */
export const INSTALL_TIME = 600_000;

/** The path of the product's tarball, once it and the libraries are installed. */
export const packedProduct = (): Promise<string> => askGlobalSetup("applications");

/** The script of the installed product's `carillon` command. */
export const packedCommand = (): Promise<string> =>
  packedProduct().then(() => join(LIBRARIES, "carillon/dist/cli/main.js"));

/** A new copy of an application's folder, in which "carillon" and the libraries can be imported. */
export async function copyApplication(name: string): Promise<string> {
  await packedProduct();
  const copy = mkdtempSync(join(COPIES, `${name}-`));
  cpSync(join(APPLICATIONS, name), copy, { recursive: true });
  return copy;
}

/** The path of a library's command, such as "next". */
export const bin = (name: string): string => join(LIBRARIES, ".bin", name);
