/** Reads a YAML file as Spring does: each document becomes properties, with keys such as `a.b[0].c`. */
import { type Event, EVENT_ID, getScalarValue, parseEvents, YAMLException } from "js-yaml";
import type { Properties, Setting } from "../../../files/properties.js";
import { faultAt, lineFinder } from "../../../files/text.js";

/** Aliases let a few lines stand for endlessly many keys. */
const MOST_KEYS = 1_000_000;

/** The settings below a node, by the rest of their keys. A scalar has one, with an empty key. */
type Flat = [string, Setting][];

export function parseYamlDocuments(path: string, written: string): Properties[] {
  // Maven replaces `@name@` when it builds the application. Until then such a value is not YAML.
  const text = written.replace(/(?<=[:-] )@[\w.-]+@(?=[ \t]*(?:#.*)?$)/gm, '"$&"');
  const lineAt = lineFinder(text);
  const anchors = new Map<string, Flat>();
  let events: Event[] = [];
  let [next, keys] = [0, 0];

  function collection(isMapping: boolean): Flat {
    const [merged, own]: [Flat, Flat] = [[], []];
    for (let index = 0; events[next]!.type !== EVENT_ID.POP; index++) {
      const key = isMapping ? (node()[0]?.[1].value ?? "") : `[${index}]`;
      for (const [rest, setting] of node()) {
        if (++keys > MOST_KEYS) throw faultAt(path, `has more than ${MOST_KEYS} keys`);
        if (key === "<<") merged.push([rest.replace(/^\[\d+\]/, ""), setting]);
        else own.push([(key.startsWith("[") ? key : `.${key}`) + rest, setting]);
      }
    }
    next++;
    return [...merged, ...own];
  }

  function node(): Flat {
    const event = events[next++]!;
    if (event.type === EVENT_ID.DOCUMENT || event.type === EVENT_ID.POP) return [];
    const anchor = text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      const found = anchors.get(anchor);
      if (!found) throw faultAt(`${path}:${lineAt(event.anchorStart)}`, `there is no anchor &${anchor}`);
      return found;
    }
    let flat: Flat;
    if (event.type === EVENT_ID.SCALAR) {
      const value = getScalarValue(text, event).trim();
      flat = [["", { value: /^(?:~|null)$/.test(value) ? "" : value, where: `${path}:${lineAt(event.valueStart)}` }]];
    } else flat = collection(event.type === EVENT_ID.MAPPING);
    if (anchor) anchors.set(anchor, flat);
    return flat;
  }

  try {
    events = parseEvents(text, {});
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The rest of the message quotes the lines around, which may hold a password.
    throw faultAt(error.mark ? `${path}:${error.mark.line + 1}` : path, `malformed YAML: ${error.reason}`);
  }
  const documents: Properties[] = [];
  while (next < events.length) {
    if (events[next++]!.type !== EVENT_ID.DOCUMENT || events[next]!.type === EVENT_ID.POP) continue;
    documents.push(new Map(node().flatMap(([key, setting]) => (key ? [[key.replace(/^\./, ""), setting]] : []))));
  }
  return documents;
}
