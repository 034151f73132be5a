/**
 * What differs in the CommonJS build, which must also work inside an application's bundle, where none of the package's
 * other files exist. scripts/build-commonjs.js replaces this module there.
 */

/** The file that holds this code. */
export const location: string = import.meta.url;

/** The source of each script, with all that it imports, by its path below dist/. */
export const embedded: ReadonlyMap<string, () => string> = new Map();
