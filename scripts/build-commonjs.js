/**
 * Makes dist/cjs, which `require` and bundlers load, from what tsc and Vite have put in dist/.
 *
 * Libraries stay in their own packages, except those that Jest could not load because they have no CommonJS form.
 */
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, posix, resolve } from "node:path";
import { build } from "rolldown";

const OUT = "dist/cjs";
const ESM_ONLY =
  /^(https?-proxy-agent|openid-client|sql-template-tag|stream-(chain|json)|string-width|tinyqueue)(\/|$)/;
const COMMON = {
  platform: "node",
  // The proxy agents would load it for an option that is never set here, and Next.js refuses a missing module.
  resolve: { alias: { kerberos: false } },
  checks: { ineffectiveDynamicImport: false },
};

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const libraries = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
/** Such as `{ testing: "./dist/testing/index.js" }`. */
const entries = Object.fromEntries(
  Object.values(manifest.exports).flatMap((target) =>
    target.require ? [[posix.parse(target.require.default).name, target.import]] : [],
  ),
);

function write(path, content) {
  mkdirSync(dirname(join(OUT, path)), { recursive: true });
  writeFileSync(join(OUT, path), content);
}

const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((path) => path.replaceAll("\\", "/"));

/** Stands in for runtime/embedded.js. An ESM bundle has no `__filename`, and Next.js makes one up. */
const embeddedModule = (paths, folder) => `
  const hasFile = typeof __filename === "string" && require("node:fs").existsSync(__filename);
  export const location = hasFile ? __filename : require("node:path").resolve(process.argv[1] ?? process.execPath);
  export const embedded = new Map([
    ${paths.map((path) => `["${path}", () => require(${JSON.stringify(`${folder}/${path}.json`)})]`).join()}
  ]);`;

/** Stands in for the loader of tasks files in an isolated task's process. What a bundler has built needs no compiler. */
const PLAIN_IMPORT = `
  export const importModule = (path) =>
    new Function("url", "return import(url)")(require("node:url").pathToFileURL(path).href)
      .then((exports) => ({ ...exports.default, ...exports }));`;

/** The folders of the packages whose code is copied. */
const copiedPackages = new Set();

const plugin = (replacements) => ({
  name: "carillon",
  load: (id) => Object.entries(replacements).find(([path]) => resolve("dist", path) === id)?.[1],
  transform(code, id) {
    // Modules that the bundler makes up have a name that starts with NUL.
    if (id.startsWith("\0")) return;
    const library = /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0];
    if (library) return void copiedPackages.add(library);
    // Bundlers follow only a plain `require`.
    const plain = code.replaceAll('createRequire(import.meta.url)("', 'require("');
    if (plain.includes("import.meta.url)")) this.error(`${id} would fail in a bundle; use runtime/own-files.ts`);
    return plain;
  },
});

/** Builds a module that runs on another thread or in another process into one text, with all its libraries. */
async function embedScript(path, ...scriptsThatItStarts) {
  const { output } = await build({
    ...COMMON,
    input: join("dist", path),
    external: ["@photostructure/sqlite", "pg-native"],
    plugins: [
      plugin({
        "runtime/embedded.js": embeddedModule(scriptsThatItStarts, resolve(OUT, "embedded")),
        "executor/tasks-file.js": PLAIN_IMPORT,
      }),
    ],
    write: false,
    output: { format: "cjs", codeSplitting: false, dynamicImportInCjs: false, minify: true, keepNames: true },
  });
  write(`embedded/${path}.json`, JSON.stringify(output[0].code));
  return path;
}

async function embedScripts() {
  const sqliteWorker = await embedScript("store/dialects/sqlite-worker.js");
  const scripts = await Promise.all([
    embedScript("executor/isolate/main.js"),
    embedScript("executor/watchdog/activity.js"),
    embedScript("executor/watchdog/link-messenger.js"),
    embedScript("scheduler/executors/mail-messenger.js", sqliteWorker),
  ]);
  return [sqliteWorker, ...scripts];
}

function buildEntries(embeddedPaths) {
  const isLibrary = (id) => libraries.some((name) => id === name || id.startsWith(`${name}/`));
  return build({
    ...COMMON,
    input: entries,
    external: (id) => isBuiltin(id) || id.startsWith("./embedded/") || (isLibrary(id) && !ESM_ONLY.test(id)),
    makeAbsoluteExternalsRelative: false,
    plugins: [plugin({ "runtime/embedded.js": embeddedModule(embeddedPaths, "./embedded") })],
    output: {
      dir: OUT,
      format: "cjs",
      strict: true,
      dynamicImportInCjs: false,
      entryFileNames: "[name].cjs",
      chunkFileNames: "part-[name].cjs",
    },
  });
}

/** The export condition "module" must name ES modules. They lead to the same code, so a bundle holds one copy of it. */
function writeEntriesForBundlers(chunks) {
  cpSync("scripts/provide-require.cjs", join(OUT, "provide-require.cjs"));
  for (const { name, exports } of chunks.filter((chunk) => chunk.isEntry)) {
    write(`${name}.mjs`, `import "./provide-require.cjs";\nexport { ${exports.join(", ")} } from "./${name}.cjs";\n`);
  }
}

/** The same declarations, in a folder that TypeScript reads as CommonJS. */
function copyTypes() {
  write("types/package.json", '{ "type": "commonjs" }\n');
  for (const path of filesIn("dist").filter((each) => each.endsWith(".d.ts") && !each.startsWith("cli/"))) {
    const text = readFileSync(join("dist", path), "utf8").replace(
      /^import (?:type )?(.*) from "(.*)";$/gm,
      (line, names, from) =>
        ESM_ONLY.test(from)
          ? `import type ${names.replaceAll("type ", "")} from "${from}" with { "resolution-mode": "import" };`
          : line,
    );
    write(`types/${path}`, text);
  }
}

function writeLicenses() {
  const sections = [...copiedPackages]
    .sort((a, b) => a.localeCompare(b))
    .map((folder) => {
      const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
      return `## ${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), "utf8") : ""}`;
    });
  write("licenses.md", `# Libraries whose code is copied into this folder\n\n${sections.join("\n")}`);
}

rmSync(OUT, { recursive: true, force: true });
copyTypes();
writeEntriesForBundlers((await buildEntries(await embedScripts())).output);
writeLicenses();
