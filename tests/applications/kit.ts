/**
 * Each folder here is a small application that uses the packed product, as a user's would. They share one package.json
 * and lock file: to add a library, run `npm install --ignore-scripts NAME` in this folder.
 */
import { join } from "node:path";
import { askGlobalSetup } from "../support/stores.js";
import { copyOf, LIBRARIES } from "./install.js";

export { bin } from "./install.js";

/** For a hook that may be the one to wait for the installation. */
export const INSTALL_TIME = 600_000;

/** The path of the product's tarball, once it and the libraries are installed. */
export const packedProduct = (): Promise<string> => askGlobalSetup("applications");

/** The script of the installed product's `carillon` command. */
export const packedCommand = (): Promise<string> =>
  packedProduct().then(() => join(LIBRARIES, "carillon/dist/cli/main.js"));

export const copyApplication = (name: string): Promise<string> => packedProduct().then(() => copyOf(name));
