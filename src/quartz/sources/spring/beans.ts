/**
 * As much of Spring's XML container as reading definitions needs. Values are resolved only when they are asked for,
 * so the rest of an application's beans may refer to whatever they like.
 */
import { parseProperties, type Properties, type Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { LIMITS } from "../../../model/limits.js";
import { suggest } from "../../../model/validate.js";
import type { ImportNote } from "../../model.js";
import { evaluate, fillPlaceholders } from "./placeholders.js";
import { childrenNamed, type Element } from "../xml.js";

/** A bean with everything that it inherits. Each property is the element of its value, such as <value> or <ref>. */
export interface Bean {
  element: Element;
  id: string | undefined;
  className: string;
  properties: Map<string, Element>;
}

const NAMESPACES = "http://www.springframework.org/schema/";
const LISTS = new Set(["list", "set", "array"]);

const made = (name: string, where: string, text: string): Element => ({
  name,
  attributes: name === "ref" ? { bean: text } : {},
  children: [],
  text,
  where,
});

export const referenceTo = (name: string, where: string): Element => made("ref", where, name);

export const namesOf = ({ attributes: { id = "", name = "" } }: Element): string[] =>
  `${id} ${name}`.split(/[,;\s]+/).filter(Boolean);

export const simpleName = (className: string): string => className.split(/[.$+]/).at(-1)!;

/** The value of a <property>, a <constructor-arg> or an <entry>, however it is written. */
function valueIn({ name, attributes, children, where }: Element): Element {
  const reference = attributes.ref ?? attributes["value-ref"];
  if (reference !== undefined) return made("ref", where, reference);
  if (attributes.value !== undefined) return made("value", where, attributes.value);
  const value = children.find((child) => !["description", "meta", "key"].includes(child.name));
  if (!value) throw faultAt(where, `<${name}> has no value`);
  return value;
}

export class Beans {
  /** Every top-level element of the active profiles. */
  readonly elements: Element[] = [];
  private readonly byName = new Map<string, Element>();
  /** The namespace behind each prefix: `p` for properties, and `c` for a constructor's arguments. */
  private readonly prefixes = new Map([
    ["p", "p"],
    ["c", "c"],
  ]);

  constructor(
    private readonly placeholders: Properties,
    readonly notes: ImportNote[],
  ) {}

  bindPrefixes({ attributes }: Element): void {
    for (const [key, value = ""] of Object.entries(attributes)) {
      if (!key.startsWith("xmlns:") || !value.startsWith(NAMESPACES)) continue;
      this.prefixes.set(key.slice("xmlns:".length), value.slice(NAMESPACES.length));
    }
  }

  add(element: Element): void {
    this.elements.push(element);
    const { name = "", alias } = element.attributes;
    if (alias !== undefined) this.byName.set(alias, made("ref", element.where, name));
    else for (const each of namesOf(element)) this.define(each, element);
  }

  /** The values that a bean's attributes in one namespace give, by name. */
  private shorthands({ attributes, where }: Element, namespace: "p" | "c"): [string, Element][] {
    return Object.entries(attributes).flatMap(([key, text = ""]) => {
      const [, prefix = "", name = "", isReference] = /^(.*):(.*?)(-ref)?$/.exec(key) ?? [];
      if (this.prefixes.get(prefix) !== namespace) return [];
      const camelCase = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
      return [[camelCase, made(isReference ? "ref" : "value", where, text)] as [string, Element]];
    });
  }

  private define(name: string, element: Element): void {
    const earlier = this.byName.get(name);
    if (earlier && earlier !== element) {
      this.notes.push({ text: `${earlier.where}: bean ${name} is replaced by the one at ${element.where}` });
    }
    this.byName.set(name, element);
  }

  /** The top-level beans, other than templates and replaced ones, whose class `wanted` accepts. */
  ofClass(wanted: (className: string) => boolean): Bean[] {
    return this.elements
      .filter((element) => element.name === "bean" && element.attributes.abstract !== "true")
      .filter((element) => namesOf(element).every((name) => this.byName.get(name) === element))
      .filter((element) => wanted(this.classOf(element)))
      .map((element) => this.bean(element));
  }

  /** Empty if it has none, or comes from a parent that these files lack. */
  classOf(element: Element | undefined): string {
    for (let depth = 0; element && depth < LIMITS.depth; depth++) {
      const { class: className, parent, bean, local } = element.attributes;
      if (className) return className.trim();
      element = this.byName.get((element.name === "ref" ? (bean ?? local) : parent)?.trim() ?? "");
    }
    return "";
  }

  /** The name that a <ref> gives. */
  referent({ attributes: { bean, local, parent }, where }: Element): string {
    return this.fill({ value: bean ?? local ?? parent ?? "", where }).value;
  }

  find(name: string): Element | undefined {
    return this.byName.get(name);
  }

  /** False for a reference to a bean that only Java code, or a file that was not read, defines. */
  isDefined(value: Element): boolean {
    return value.name !== "ref" || this.byName.has(this.referent(value));
  }

  /** Follows references and aliases to the element that they stand for. */
  resolve(value: Element): Element {
    for (let depth = 0; value.name === "ref"; depth++) {
      const name = this.referent(value);
      const found = this.byName.get(name);
      if (depth > LIMITS.depth) throw faultAt(value.where, `bean "${name}" refers to itself`);
      if (!found) {
        const hint = suggest(name, [...this.byName.keys()]) || "; add the file that defines it to the sources";
        throw faultAt(value.where, `there is no bean "${name}"${hint}`);
      }
      value = found;
    }
    return value;
  }

  bean(value: Element, depth = 0): Bean {
    const element = this.resolve(value);
    const { attributes, where } = element;
    if (element.name !== "bean") throw faultAt(value.where, `expected a bean, got <${element.name}>`);
    if (depth > LIMITS.depth) throw faultAt(where, "the bean is its own parent");
    const inherited = attributes.parent ? this.bean(made("ref", where, attributes.parent), depth + 1) : undefined;
    const properties = new Map([...(inherited?.properties ?? []), ...this.shorthands(element, "p")]);
    for (const property of childrenNamed(element, "property")) {
      const name = property.attributes.name?.trim() ?? "";
      const own = valueIn(property);
      const base = own.attributes.merge === "true" ? (properties.get(name)?.children ?? []) : [];
      properties.set(name, base.length > 0 ? { ...own, children: [...base, ...own.children] } : own);
    }
    return { element, id: namesOf(element)[0], className: this.classOf(element), properties };
  }

  /** In the order of their indexes, or else as they are written. */
  constructorArguments(value: Element): Element[] {
    const element = this.resolve(value);
    const indexed = (index: string | undefined, argument: Element, i: number): [number, Element] => [
      index && /^\d+$/.test(index) ? Number(index) : i,
      argument,
    ];
    const all = [
      ...childrenNamed(element, "constructor-arg").map((each, i) => indexed(each.attributes.index, valueIn(each), i)),
      ...this.shorthands(element, "c").map(([name, each], i) => indexed(name.slice(1), each, i)),
    ];
    return all.sort((a, b) => a[0] - b[0]).map(([, argument]) => argument);
  }

  fill(setting: Setting, { keepSpace = false } = {}): Setting {
    const { value, where } = evaluate(fillPlaceholders(setting, this.placeholders, this.notes), this.placeholders);
    return { value: keepSpace ? value : value.trim(), where };
  }

  /** A value that is text, or the name of a constant. Undefined if it is absent, empty or <null>. */
  text(value: Element | undefined): Setting | undefined {
    if (!value) return undefined;
    const { name, attributes, text, where } = this.resolve(value);
    if (name === "null") return undefined;
    const written = { value: text, constant: attributes["static-field"], idref: attributes.bean ?? attributes.local }[
      name
    ];
    if (typeof written !== "string")
      throw faultAt(value.where, `only Spring can work out this <${name}>; write a value`);
    const filled = this.fill({ value: written, where });
    return filled.value === "" ? undefined : filled;
  }

  isList(value: Element): boolean {
    return LISTS.has(this.resolve(value).name);
  }

  /** Spring takes a single value for a list of one. */
  list(value: Element | undefined): Element[] {
    if (!value) return [];
    return this.isList(value) ? this.resolve(value).children.filter(({ name }) => name !== "description") : [value];
  }

  /** The entries of a <map>, of <props>, or of a value in the syntax of a properties file. */
  entries(value: Element | undefined): [string, Element][] {
    if (!value) return [];
    const element = this.resolve(value);
    if (element.name === "value") {
      return [...parseProperties(element.text, () => element.where)].map(([key, { value: text, where }]) => [
        key,
        made("value", where, text),
      ]);
    }
    if (!["map", "props", "properties"].includes(element.name)) {
      throw faultAt(value.where, `expected a map, got <${element.name}>`);
    }
    return element.children
      .filter(({ name }) => name !== "description")
      .map((entry) => {
        const { attributes, where, text } = entry;
        const key = attributes.key ?? childrenNamed(entry, "key")[0]?.children[0]?.text;
        if (key === undefined) throw faultAt(where, `<${entry.name}> has no key`);
        return [
          this.fill({ value: key, where }).value,
          entry.name === "prop" ? made("value", where, text) : valueIn(entry),
        ];
      });
  }
}
