/** Reads .properties and YAML files, and keeps of them what Spring Boot would under the active profiles. */
import { basename, dirname } from "node:path";
import { parseProperties, type Properties, type Setting } from "../../files/properties.js";
import { decode, faultAt, markedEncoding, readBytes } from "../../files/text.js";
import type { ImportNote } from "../model.js";
import type { Locations } from "./locations.js";
import { relaxed } from "./spring/boot.js";
import { fillPlaceholders } from "./spring/placeholders.js";
import { profilesMatch } from "./spring/profiles.js";
import { parseYamlDocuments } from "./spring/yaml.js";

export interface Configuration {
  profiles: string[];
  /** What each file sets, by its path. A later file wins. */
  files: Map<string, Properties>;
}

export const isConfiguration = (path: string): boolean => /\.(?:properties|ya?ml)$/i.test(path);

export const overlaid = (layers: Iterable<Properties>): Properties => new Map([...layers].flatMap((each) => [...each]));

const profileOfFile = (path: string): string | undefined => /^application-(.+)\.\w+$/.exec(basename(path))?.[1];

/** A file's documents, which `---` separates in YAML and `#---` in properties. */
export async function readDocuments(path: string): Promise<Properties[]> {
  const bytes = await readBytes(path);
  if (/\.ya?ml$/i.test(path)) return parseYamlDocuments(path, decode(path, bytes));
  let linesBefore = 0;
  const text = new TextDecoder(markedEncoding(bytes)).decode(bytes);
  return text.split(/^(?=[#!]---[ \t]*$)/m).map((part) => {
    const first = linesBefore;
    linesBefore += part.match(/\r\n?|\n/g)?.length ?? 0;
    return parseProperties(part, (line) => `${path}:${first + line}`);
  });
}

/** The items of a list, written with commas or as `key[0]`, `key[1]` and so on. */
function listAt(properties: Properties, key: string): Setting[] {
  return [...properties].flatMap(([each, setting]) =>
    relaxed(each).replace(/\[\d+\]$/, "") === relaxed(key) ? setting : [],
  );
}

/** The profiles under which a document counts. Boot before 2.4 has the second key. */
const conditionsOf = (document: Properties): Setting[] =>
  ["spring.config.activate.on-profile", "spring.profiles"].flatMap((key) => listAt(document, key));

function activeProfiles(documents: Map<string, Properties[]>, asked: string[]): string[] {
  const general = [...documents].flatMap(([path, all]) => (profileOfFile(path) ? [] : all));
  const always = overlaid(general.filter((document) => conditionsOf(document).length === 0));
  const namesAt = (key: string): string[] =>
    listAt(always, `spring.profiles.${key}`).flatMap((setting) => {
      const { value } = fillPlaceholders(setting, always, []);
      if (!/^@.*@$/.test(value)) return value.match(/[^,\s]+/g) ?? [];
      throw faultAt(setting.where, `the build sets the profile ${value}; say which it is with --profile`);
    });
  const expanded = (chosen: string[]): string[] => {
    const all = new Set([...namesAt("include"), ...chosen]);
    for (const profile of all) for (const member of namesAt(`group.${profile}`)) all.add(member);
    return [...all];
  };
  if (asked.length > 0) return expanded(asked);

  // Whoever names the file of one profile means that profile, whatever the other files would choose.
  const named = [...new Set([...documents.keys()].flatMap((path) => profileOfFile(path) ?? []))];
  const included = expanded([]);
  const open = named.filter((profile) => !included.includes(profile));
  const written = listAt(always, "spring.profiles.active").some(({ value }) => /^@|\$\{[^:]*\}/.test(value));
  const active = written && open.length === 1 ? [] : namesAt("active");
  if (open.length === 0 || expanded(active).some((profile) => open.includes(profile))) {
    return expanded(active.length > 0 ? active : namesAt("default"));
  }
  if (open.length === 1) return expanded(open);
  throw faultAt("--profile", `the sources have files for the profiles ${open.join(", ")}; say which are active`);
}

export async function readConfiguration(
  locations: Locations,
  asked: string[],
  notes: ImportNote[],
): Promise<Configuration> {
  const documents = new Map<string, Properties[]>();
  for (const path of locations.given.filter(isConfiguration)) documents.set(path, await readDocuments(path));
  const chosen = activeProfiles(documents, asked);
  const profiles = chosen.length > 0 ? chosen : ["default"];
  if (chosen.length > 0 && asked.length === 0) {
    notes.push({ text: `the active profiles are taken to be ${chosen.join(", ")}; see --profile` });
  }

  const files = new Map<string, Properties>();
  async function add(path: string): Promise<void> {
    if (files.has(path)) return;
    const all = documents.get(path) ?? (await readDocuments(path));
    if (all.every(({ size }) => size === 0)) notes.push({ text: `${path} sets nothing` });
    const active = all.filter((document) => {
      const conditions = conditionsOf(document);
      if (conditions.length === 0 || conditions.some((each) => profilesMatch(each, profiles))) return true;
      const names = conditions.map(({ value }) => value).join(", ");
      notes.push({ text: `${conditions[0]!.where}: the settings of profile ${names} are left out; see --profile` });
      return false;
    });
    files.set(path, overlaid(active));
    const imports = active.flatMap((document) => listAt(document, "spring.config.import"));
    for (const each of imports.flatMap((setting) => locations.find(setting)).filter(isConfiguration)) await add(each);
  }

  const given = [...documents.keys()];
  for (const path of given.filter((each) => !profileOfFile(each))) await add(path);
  const folders = given.filter((path) => /^application\.\w+$/.test(basename(path))).map((path) => dirname(path));
  for (const profile of profiles) {
    // Boot prefers a .properties file to a YAML file beside it.
    const beside = ["yaml", "yml", "properties"].flatMap((end) =>
      locations.matching(`application-${profile}.${end}`, folders),
    );
    for (const path of [...beside, ...given.filter((each) => profileOfFile(each) === profile)]) await add(path);
  }
  for (const path of given.filter((each) => !files.has(each))) {
    notes.push({ text: `${path} is left out, as its profile is not active; see --profile` });
  }
  noteOverrides(files, notes);
  return { profiles, files };
}

/** A profile's file is there to override others. Any other file that does may have been given in the wrong order. */
function noteOverrides(files: Map<string, Properties>, notes: ImportNote[]): void {
  const earlier = new Map<string, string>();
  for (const [path, properties] of files) {
    if (profileOfFile(path)) continue;
    for (const [key, { where }] of properties) {
      if (earlier.has(key)) notes.push({ text: `${earlier.get(key)}: ${key} is set again at ${where}, which wins` });
      earlier.set(key, where);
    }
  }
}
