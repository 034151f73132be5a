/** Loads Spring's XML files with those that they import, and the properties that fill their placeholders. */
import type { Properties, Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { CarillonError } from "../../../model/errors.js";
import type { ImportNote } from "../../model.js";
import { overlaid, readDocuments } from "../configuration.js";
import { fileOf, type Locations } from "../locations.js";
import { booleanOf } from "../values.js";
import { type Element, readXml } from "../xml.js";
import { type Bean, Beans } from "./beans.js";
import { profilesMatch } from "./profiles.js";

export interface ContextOptions {
  locations: Locations;
  /** Those of the files that were given. They win over those of the files that the XML names. */
  placeholders: Properties;
  profiles: string[];
  notes: ImportNote[];
}

/** The files behind a location. One whose placeholder only the running application can fill is noted as not read. */
export function filesAt(beans: Beans, locations: Locations, location: Setting): string[] {
  let filled = location;
  try {
    filled = beans.fill(location);
  } catch (error) {
    if (!(error instanceof CarillonError)) throw error;
  }
  return locations.find(filled);
}

/** The locations that a bean's properties of these names hold, singly or as lists. */
export function locationsIn(beans: Beans, { properties }: Bean, ...names: string[]): Setting[] {
  return names
    .flatMap((name) => beans.list(properties.get(name)))
    .map((item) => beans.resolve(item))
    .map(({ name, text, where }) => ({ value: name === "value" ? text : `<${name}>`, where }));
}

export async function readPropertiesIn(paths: string[]): Promise<Properties> {
  const documents: Properties[] = [];
  for (const path of paths) documents.push(...(await readDocuments(path)));
  return overlaid(documents);
}

async function addPlaceholders(
  beans: Beans,
  all: Properties,
  { locations, placeholders }: ContextOptions,
): Promise<void> {
  const add = (properties: Properties): void => {
    for (const [key, setting] of properties) if (!placeholders.has(key)) all.set(key, setting);
  };
  const addFiles = async (written: Setting[]): Promise<void> =>
    add(await readPropertiesIn(written.flatMap((each) => filesAt(beans, locations, each))));

  for (const { name, attributes, where } of beans.elements) {
    if (!["property-placeholder", "properties"].includes(name) || !attributes.location) continue;
    await addFiles([{ value: attributes.location, where }]);
  }
  for (const bean of beans.ofClass((name) => /Placeholder\w*$|\.PropertiesFactoryBean$/i.test(name))) {
    const written = bean.properties.get("properties");
    const entries = written?.name === "props" || written?.name === "value" ? beans.entries(written) : [];
    const inline: Properties = new Map(entries.map(([key, { text, where }]) => [key, { value: text, where }]));
    // What the XML itself sets yields to files, unless it says otherwise.
    add(inline);
    await addFiles(locationsIn(beans, bean, "location", "locations"));
    if (booleanOf(beans.text(bean.properties.get("localOverride")))) {
      for (const [key, setting] of inline) all.set(key, setting);
    }
  }
}

export async function loadContext(roots: Element[], options: ContextOptions): Promise<Beans> {
  const { locations, profiles, notes } = options;
  const placeholders = new Map(options.placeholders);
  const beans = new Beans(placeholders, notes);
  const loaded = new Set<string>();

  async function load(root: Element): Promise<void> {
    if (root.name !== "beans") throw faultAt(root.where, `Spring imports this file, and <${root.name}> is not <beans>`);
    if (loaded.has(fileOf(root.where))) return;
    loaded.add(fileOf(root.where));
    await collect(root, undefined);
  }

  async function collect(parent: Element, inherited: string | undefined): Promise<void> {
    const { profile = "", "default-autowire": autowire = inherited } = parent.attributes;
    if (!profilesMatch({ value: profile, where: parent.where }, profiles)) {
      notes.push({ text: `${parent.where}: the beans of profile ${profile} are left out; see --profile` });
      return;
    }
    beans.bindPrefixes(parent);
    for (const child of parent.children) {
      const { name, attributes, where } = child;
      if (name === "beans") await collect(child, autowire);
      else if (name === "import") {
        const paths = filesAt(beans, locations, { value: attributes.resource ?? "", where });
        for (const path of paths) if (!loaded.has(path)) await load(await readXml(path));
      } else {
        if (name === "bean" && (attributes.autowire ?? "default") === "default") attributes.autowire = autowire;
        beans.add(child);
      }
    }
  }

  for (const root of roots) await load(root);
  await addPlaceholders(beans, placeholders, options);
  return beans;
}
