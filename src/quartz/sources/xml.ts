import { parseXml, XmlElement, XmlError, XmlText } from "@rgrove/parse-xml";
import { decode, faultAt, lineFinder, markedEncoding, readBytes } from "../../files/text.js";

/** An element, whose name is without its prefix. Attributes keep theirs. */
export interface Element {
  name: string;
  prefix?: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
  /** Its own text, trimmed. */
  text: string;
  where: string;
}

/** The parser knows only XML's five entities and character references, and never reads a DTD. */
export async function readXml(path: string): Promise<Element> {
  const bytes = await readBytes(path);
  const declared = /^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)/.exec(bytes.toString("latin1", 0, 200))?.[1];
  const text = decode(path, bytes, markedEncoding(bytes) ?? declared).replace(/\r\n?/g, "\n");
  const lineAt = lineFinder(text);
  const simplify = (element: XmlElement): Element => ({
    name: element.name.slice(element.name.indexOf(":") + 1),
    prefix: element.name.slice(0, Math.max(0, element.name.indexOf(":"))),
    attributes: { ...element.attributes },
    children: element.children.filter((child) => child instanceof XmlElement).map(simplify),
    text: element.children
      .map((child) => (child instanceof XmlText ? child.text : ""))
      .join("")
      .trim(),
    where: `${path}:${lineAt(element.start)}`,
  });
  try {
    return simplify(parseXml(text, { includeOffsets: true }).root!);
  } catch (error) {
    if (error instanceof RangeError) throw faultAt(path, "is nested too deeply");
    if (!(error instanceof XmlError)) throw error;
    // The rest of the message quotes the line, which may hold a password.
    const reason = error.message.replace(/ \(line \d+, column.*/s, "");
    const pasted = text.split("\n")[error.line - 1]?.includes("\u00a0");
    const hint = pasted ? "; the line has a no-break space, as text copied from a web page does" : "";
    throw faultAt(`${path}:${error.line}`, `malformed XML: ${reason}${hint}`);
  }
}

export const childrenNamed = ({ children }: Element, name: string): Element[] =>
  children.filter((child) => child.name === name);

export const childNamed = (parent: Element, name: string): Element | undefined => childrenNamed(parent, name)[0];
