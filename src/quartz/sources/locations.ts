/** Finds the files that other files name. Spring and Quartz look on a class path, which here is the project's folders. */
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { globSync } from "tinyglobby";
import type { Setting } from "../../files/properties.js";
import type { ImportNote } from "../model.js";

export const fileOf = (where: string): string => where.replace(/:\d+$/, "");

/** The folders that may be on the class path of the project or web application that holds `file`. */
function classPathOf(file: string, location: string): string[] {
  const folder = dirname(resolve(file)).replaceAll("\\", "/");
  const [, main] = /^(.*\/src\/(?:main|test))(?:\/|$)/.exec(folder) ?? [];
  const [, webRoot] = /^(.*)\/WEB-INF(?:\/|$)/.exec(folder) ?? [];
  const [, root] = /^(.*\/(?:resources|classes|src))(?:\/|$)/.exec(folder) ?? [];
  // In any other layout, `spring/b.xml` named from a file in a folder `spring` shows where the class path starts.
  const shared = folder.lastIndexOf(`/${location.split("/")[0]}`);
  return [
    ...(main ? ["resources", "java", "webapp"].map((name) => join(main, name)) : []),
    ...(webRoot ? [join(webRoot, "WEB-INF/classes"), webRoot] : []),
    ...(root ? [root] : []),
    folder,
    ...(shared > 0 && location.includes("/") ? [folder.slice(0, shared)] : []),
  ];
}

export class Locations {
  /** By their absolute paths. A file has one spelling, however many ways lead to it. */
  private readonly spellings = new Map<string, string>();
  readonly given: string[];

  constructor(
    given: string[],
    private readonly notes: ImportNote[],
  ) {
    for (const path of given) this.spellings.set(resolve(path), path);
    this.given = [...this.spellings.values()];
  }

  /** The files that were found by following others. */
  get followed(): string[] {
    return [...this.spellings.values()].slice(this.given.length);
  }

  /** The files that match `pattern` in the first of `folders` that has any. */
  matching(pattern: string, folders: string[]): string[] {
    const wildcards = pattern.replace(/[()[\]{}!+@|]/g, "\\$&");
    for (const cwd of folders) {
      const found = globSync(wildcards, { cwd, absolute: true, expandDirectories: false }).sort();
      if (found.length > 0) return found.map((path) => this.spelling(resolve(path)));
    }
    return [];
  }

  private spelling(path: string): string {
    const near = relative(".", path);
    if (!this.spellings.has(path)) this.spellings.set(path, near.startsWith("..") ? path : near);
    return this.spellings.get(path)!;
  }

  /** The files behind a list of locations, such as `classpath:jobs/*.xml, more.xml`. Notes each that has none. */
  find({ value, where }: Setting): string[] {
    const from = fileOf(where);
    return (value.match(/[^,\s][^,\n]*/g) ?? []).flatMap((written) => {
      const [, scheme = "", path = ""] = /^(?:optional:)?(classpath\*?:|file:)?\s*(.*)/s.exec(written.trim())!;
      const found = this.onDisk(scheme, path, from);
      if (found.length > 0) return found;
      const given = this.given.filter((each) => each !== from && basename(each) === basename(path));
      if (given.length === 0) {
        this.notes.push({
          text: `${where}: ${written.trim()} was not read; add it to the sources if it concerns Quartz`,
        });
      }
      return given;
    });
  }

  private onDisk(scheme: string, path: string, from: string): string[] {
    // A URL is never fetched.
    if (path === "" || /^\w{2,}:|\$\{/.test(path)) return [];
    if (scheme === "file:" && isAbsolute(path)) return this.matching(basename(path), [dirname(path)]);
    const inside = path.replace(/^\/+/, "");
    return this.matching(inside, [
      ...(scheme.startsWith("classpath") ? [] : [dirname(from)]),
      ...classPathOf(from, inside),
    ]);
  }
}
