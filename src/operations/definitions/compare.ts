/** Lists what differs between two definitions, briefly enough for the audit log and without their data. No I/O. */
import { isDeepStrictEqual } from "node:util";
import type { Calendar } from "../../model/calendar.js";
import type { FieldChange, FieldChanges } from "../../model/field-change.js";
import type { Json } from "../../model/json.js";
import { cut } from "../../runtime/cut.js";
import type { NamedTrigger, StoredJob } from "../../store/jobs/definitions.js";

/** Characters of JSON in one value, and in the changes before the last one that is listed. */
const LONGEST_VALUE = 4096;
const LONGEST_LIST = 16_384;
const MOST_ITEMS = 100;
const LONGEST_ITEM = 200;

type Fields = Record<string, unknown>;
type Item = string | number;

const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isItems = (value: unknown): value is Item[] =>
  Array.isArray(value) && value.every((item) => typeof item !== "object");

function without(items: Item[], others: Item[]): Item[] {
  const unwanted = new Set(others);
  return items.filter((item) => !unwanted.has(item));
}

function ofItems(field: string, lists: Record<string, Item[]>): FieldChange {
  const shortened = Object.entries(lists).flatMap(([name, items]) => {
    const shown = items.slice(0, MOST_ITEMS).map((item) => (typeof item === "string" ? cut(item, LONGEST_ITEM) : item));
    if (items.length > MOST_ITEMS) shown.push(`… and ${items.length - MOST_ITEMS} more`);
    return shown.length > 0 ? [[name, shown] as const] : [];
  });
  return { field, ...Object.fromEntries(shortened) };
}

function ofValues(field: string, from: unknown, to: unknown): FieldChange {
  const shorten = (value: unknown): Json => {
    const text = JSON.stringify(value);
    return text.length > LONGEST_VALUE ? cut(text, LONGEST_VALUE) : (value as Json);
  };
  return { field, ...(from !== undefined && { from: shorten(from) }), ...(to !== undefined && { to: shorten(to) }) };
}

function compareData(field: string, from: unknown, to: unknown): FieldChange[] {
  if (isDeepStrictEqual(from, to)) return [];
  const [old, fresh] = [isFields(from) ? from : {}, isFields(to) ? to : {}];
  const [oldKeys, freshKeys] = [Object.keys(old), Object.keys(fresh)];
  const changed = freshKeys.filter((key) => Object.hasOwn(old, key) && !isDeepStrictEqual(old[key], fresh[key]));
  return [ofItems(field, { added: without(freshKeys, oldKeys), removed: without(oldKeys, freshKeys), changed })];
}

function compareValues(field: string, from: unknown, to: unknown): FieldChange[] {
  if (isDeepStrictEqual(from, to)) return [];
  const [oldFields, freshFields] = [from ?? {}, to ?? {}];
  if (isFields(oldFields) && isFields(freshFields)) return compareFields(`${field}.`, oldFields, freshFields);
  const [old, fresh] = [from ?? [], to ?? []];
  if (isItems(old) && isItems(fresh)) {
    const [added, removed] = [without(fresh, old), without(old, fresh)];
    if (added.length + removed.length > 0) return [ofItems(field, { added, removed })];
  }
  return [ofValues(field, from, to)];
}

function compareFields(prefix: string, from: Fields, to: Fields): FieldChange[] {
  return Object.keys({ ...from, ...to }).flatMap((key) =>
    (key === "data" ? compareData : compareValues)(prefix + key, from[key], to[key]),
  );
}

function compareTriggers(from: NamedTrigger[], to: NamedTrigger[]): FieldChange[] {
  const byName = (all: NamedTrigger[]): Map<string, NamedTrigger> => new Map(all.map((each) => [each.name, each]));
  const [before, after] = [byName(from), byName(to)];
  const settingsOf = ({ name: _name, data: _data, ...settings }: NamedTrigger): Fields => settings;
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
    const [field, old, fresh] = [`triggers.${name}`, before.get(name), after.get(name)];
    if (old && fresh) return compareFields(`${field}.`, old, fresh);
    return [
      ofValues(field, old && settingsOf(old), fresh && settingsOf(fresh)),
      ...compareData(`${field}.data`, old?.data, fresh?.data),
    ];
  });
}

function bounded(all: FieldChange[]): FieldChanges {
  let count = 0;
  for (let size = 0; count < all.length && size <= LONGEST_LIST; count++) size += JSON.stringify(all[count]).length;
  return count < all.length ? { changes: all.slice(0, count), omitted: all.length - count } : { changes: all };
}

/** A definition, if it is to be compared, and its source. Null is by hand. */
interface Side<Definition> {
  definition: Definition | undefined;
  source?: string | null;
}

const compareSources = (from: Side<unknown>, to: Side<unknown>): FieldChange[] =>
  from.source === to.source ? [] : [ofValues("source", from.source, to.source)];

export function compareJobs(from: Side<StoredJob>, to: Side<StoredJob>): FieldChanges {
  const { triggers: oldTriggers = [], ...old } = from.definition ?? {};
  const { triggers: freshTriggers = [], ...fresh } = to.definition ?? {};
  return bounded([
    ...compareSources(from, to),
    ...compareFields("", old, fresh),
    ...compareTriggers(oldTriggers, freshTriggers),
  ]);
}

export function compareCalendars(from: Side<Calendar>, to: Side<Calendar>): FieldChanges {
  return bounded([...compareSources(from, to), ...compareFields("", from.definition ?? {}, to.definition ?? {})]);
}
