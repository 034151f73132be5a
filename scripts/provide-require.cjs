// In esbuild's ESM output, CommonJS code such as pg's can load Node's own modules only if there is a global `require`.
// Everywhere else this does nothing.
try {
  require("node:module");
} catch {
  globalThis.require = process.getBuiltinModule("node:module").createRequire(process.execPath);
}
