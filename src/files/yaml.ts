import {
  defineMappingTag,
  defineScalarTag,
  type Event,
  EVENT_ID,
  FAILSAFE_SCHEMA,
  getScalarValue,
  loadAll,
  mapTag,
  mergeTag,
  NOT_RESOLVED,
  nullCoreTag,
  parseEvents,
  YAMLException,
} from "js-yaml";
import { type ParseErrorCode, printParseErrorCode, visit } from "jsonc-parser";
import type { Issue } from "../model/errors.js";
import { BLANK, readWord, Word } from "./scalars.js";
import { faultAt, FILE_LIMIT, lineFinder } from "./text.js";

const keyText = (key: unknown): unknown => (key instanceof Word ? key.text : key === BLANK ? null : key);

const schema = FAILSAFE_SCHEMA.withTags(
  defineScalarTag("!blank", {
    implicit: true,
    implicitFirstChars: [""],
    resolve: (text) => (text === "" ? BLANK : NOT_RESOLVED),
    identify: () => false,
  }),
  nullCoreTag,
  mergeTag,
  defineScalarTag("!word", {
    implicit: true,
    implicitFirstChars: "0123456789+-.tTfF".split(""),
    resolve: (text) => readWord(text) ?? NOT_RESOLVED,
    identify: () => false,
  }),
  defineMappingTag(mapTag.tagName, {
    create: mapTag.create,
    keys: mapTag.keys,
    get: mapTag.get,
    has: (map, key) => mapTag.has(map, keyText(key)),
    addPair: (map, key, value) => mapTag.addPair(map, keyText(key), value),
    identify: () => false,
  }),
);

/** Slips that YAML would read as something else, or refuse at some other line. */
const TRAPS: [RegExp, string][] = [
  // `FRI #3` would turn the third Friday into every Friday.
  [
    /^[ \t-]*cron:[ \t]+[^\s"'#][^\r\n#]*[ \t]#[1-5](?:[ \t]+\d{4})?[ \t]*$/m,
    "YAML reads the # in this cron expression as a comment; remove the space before it, or add quotes",
  ],
  [/^[ \t-]*(?:\w+:\u00a0|\u00a0)/m, "has a no-break space, as text copied from a web page does; type a plain one"],
  [/^```/m, "has a Markdown fence; remove that line"],
];

function explain({ reason, mark }: YAMLException, text: string): string {
  const line = mark ? /^.*/.exec(text.slice(mark.position - mark.column))![0] : "";
  if (/\bcron:\s+[*@]/.test(line)) return 'a cron expression that starts with * or @ needs quotes: cron: "* * * * *"';
  if (reason !== "duplicated mapping key") return reason;
  return `duplicate key "${/^["']?([^"':]{0,60})/.exec(line.slice(mark?.column))![1]}"`;
}

/** Parses the one document of a YAML file. Some scalars are left as `Word`s or `BLANK`. */
export function parseYaml(path: string, text: string): unknown {
  for (const [trap, message] of TRAPS) {
    const offset = text.search(trap);
    if (offset >= 0) throw faultAt(`${path}:${lineFinder(text)(offset)}`, message);
  }
  let documents: unknown[];
  try {
    documents = loadAll(text, { schema, maxTotalMergeKeys: FILE_LIMIT / 8 }).filter(
      (each) => each !== null && each !== BLANK,
    );
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw faultAt(error.mark ? `${path}:${error.mark.line + 1}` : path, explain(error, text));
  }
  if (documents.length > 1) throw faultAt(path, `holds ${documents.length} documents; join them, or apply each alone`);
  return documents[0];
}

/** Checks JSON's stricter syntax, and blanks its comments. What is left is YAML, with every line where it was. */
export function jsonAsYaml(path: string, text: string): string {
  const comments: [start: number, length: number][] = [];
  const onError = (code: ParseErrorCode, _offset: number, _length: number, line: number): never => {
    const reason = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
    throw faultAt(`${path}:${line + 1}`, `is not valid JSON: ${reason.toLowerCase()}`);
  };
  try {
    const onComment = (start: number, length: number): unknown => comments.push([start, length]);
    visit(text, { onError, onComment }, { allowTrailingComma: true, allowEmptyContent: true });
  } catch (error) {
    throw error instanceof RangeError ? faultAt(path, "is nested too deeply") : error;
  }
  let [yaml, done] = ["", 0];
  for (const [start, length] of comments) {
    yaml += text.slice(done, start) + text.slice(start, start + length).replace(/[^\r\n]/g, " ");
    done = start + length;
  }
  return yaml + text.slice(done);
}

function startOf(event: Event | undefined): number {
  if (!event || event.type === EVENT_ID.DOCUMENT || event.type === EVENT_ID.POP) return -1;
  if (event.type === EVENT_ID.SCALAR) return event.valueStart;
  return event.type === EVENT_ID.ALIAS ? event.anchorStart : event.start;
}

/**
 * Returns a function from a field's path to its line, or to that of the nearest thing around it that is written out.
 * It parses the text again, so that a file without faults never pays for positions.
 */
export function fieldFinder(text: string): (path: Issue["path"]) => number {
  const events = parseEvents(text, {});
  const lineAt = lineFinder(text);

  function* children(parent: number): Generator<number> {
    for (let i = parent + 1, depth = 0; depth >= 0; i++) {
      const { type } = events[i]!;
      if (depth === 0 && type !== EVENT_ID.POP) yield i;
      if (type === EVENT_ID.POP) depth--;
      else if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) depth++;
    }
  }

  /** The event that introduces `key` in a collection, and the event of its value. */
  function find(parent: number, key: string | number): [number, number] | undefined {
    const type = events[parent]?.type;
    if (type !== EVENT_ID.MAPPING && type !== EVENT_ID.SEQUENCE) return undefined;
    let position = 0;
    for (const i of children(parent)) {
      const event = events[i]!;
      if (type === EVENT_ID.SEQUENCE) {
        if (position === key) return [i, i];
      } else if (position % 2 === 0 && event.type === EVENT_ID.SCALAR && getScalarValue(text, event) === key) {
        return [i, i + 1];
      }
      position++;
    }
    return undefined;
  }

  return (path) => {
    let node = events.findIndex((event) => startOf(event) >= 0);
    let offset = startOf(events[node]);
    for (const key of path) {
      const found = find(node, key);
      if (!found) break;
      offset = Math.max(offset, startOf(events[found[0]]));
      node = found[1];
    }
    return lineAt(offset);
  };
}
