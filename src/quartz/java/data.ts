/** Turns a stored JobDataMap into JSON. */
import { parse } from "dot-properties";
import { Unsupported } from "../../importing/unsupported.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import type { DataMap } from "../model.js";
import { classNameOf, isSerialized, JavaObject, type JavaValue, readSerialized } from "./stream.js";

const BOXED = /^java\.lang\.(?:Boolean|Character|Byte|Short|Integer|Long|Float|Double)$/;
const MAP = /^java\.util\.(?:HashMap|Hashtable|TreeMap|EnumMap|concurrent\.ConcurrentHashMap)$/;
const LIST = /^java\.util\.(?:ArrayList|LinkedList|ArrayDeque|HashSet|concurrent\.CopyOnWriteArrayList)$/;
/** The tag by which `Map.of` differs from `List.of` and `Set.of`, which share its serial form. */
const IMMUTABLE_MAP = 3;

/** Classes that only wrap another value, and the field that holds it. */
const WRAPPERS = new Map([
  ["org.quartz.utils.DirtyFlagMap", "map"],
  ["java.lang.Enum", "name"],
  ["java.util.Arrays$ArrayList", "a"],
  ["java.util.Collections$UnmodifiableMap", "m"],
  ["java.util.Collections$SynchronizedMap", "m"],
  ["java.util.Collections$UnmodifiableCollection", "c"],
  ["java.util.Collections$SynchronizedCollection", "c"],
  ["com.alibaba.fastjson.JSONObject", "map"],
]);

function unwrap(value: JavaValue): JavaValue {
  for (let depth = 0; value instanceof JavaObject && depth < LIMITS.depth; depth++) {
    const field = BOXED.test(value.classes[0]!) ? "value" : value.classes.map((c) => WRAPPERS.get(c)).find(Boolean);
    if (!field) break;
    value = value.fields.get(field) ?? null;
  }
  return value;
}

function entriesOf(value: JavaValue): [JavaValue, JavaValue][] | undefined {
  if (!(value instanceof JavaObject)) return undefined;
  const { classes, fields, written } = value;
  if (value.is("java.util.Collections$EmptyMap")) return [];
  if (value.is("java.util.Collections$SingletonMap")) return [[fields.get("k") ?? null, fields.get("v") ?? null]];
  const immutable = value.is("java.util.CollSer") && fields.get("tag") === IMMUTABLE_MAP;
  if (!immutable && !classes.some((name) => MAP.test(name))) return undefined;
  const entries: [JavaValue, JavaValue][] = [];
  for (let i = 0; i + 1 < written.length; i += 2) entries.push([written[i]!, written[i + 1]!]);
  // A ConcurrentHashMap ends with a pair of nulls.
  return entries.filter(([key, inner]) => key !== null || inner !== null);
}

export function itemsOf(value: JavaValue | undefined): JavaValue[] | undefined {
  if (!(value instanceof JavaObject)) return Array.isArray(value) ? value : undefined;
  const [name = ""] = value.classes;
  if (value.is("java.util.TreeSet")) return value.written.slice(1); // Its comparator comes first.
  if (/^java\.util\.Collections\$Empty(?:List|Set)$/.test(name)) return [];
  if (/^java\.util\.Collections\$Singleton(?:List|Set)$/.test(name)) return [value.fields.get("element") ?? null];
  return name === "java.util.CollSer" || value.classes.some((each) => LIST.test(each)) ? value.written : undefined;
}

/** The instant of a java.util.Date. */
export function timeOf(value: JavaValue): number {
  const block = value instanceof JavaObject && value.is("java.util.Date") ? value.blocks[0] : undefined;
  const time = block?.length === 8 ? new Date(Number(block.readBigInt64BE())).getTime() : NaN;
  if (Number.isNaN(time)) throw new Unsupported("a date cannot be read");
  // A Timestamp keeps its fraction of a second apart.
  return time + Math.floor(Number((value as JavaObject).fields.get("nanos") ?? 0) / 1e6);
}

function decimalText({ fields }: JavaObject): string {
  const unscaled = fields.get("intVal");
  const integer = unscaled instanceof JavaObject ? unscaled.fields : fields;
  const magnitude = Buffer.from((itemsOf(integer.get("magnitude")) ?? []) as number[]);
  const scale = Number(fields.get("scale") ?? 0);
  if (magnitude.length > 1000 || Math.abs(scale) > 1000) throw new Unsupported("a number is too long");
  const digits = BigInt(`0x0${magnitude.toString("hex")}`).toString();
  const padded = digits.padStart(scale + 1, "0");
  const text = scale > 0 ? `${padded.slice(0, -scale)}.${padded.slice(-scale)}` : digits + "0".repeat(-scale);
  return integer.get("signum") === -1 ? `-${text}` : text;
}

/** One value of a job's data. `remark` hears of each change of type. */
function toJson(root: JavaValue, remark: (text: string) => void): Json {
  // References let a few bytes stand for a huge or endless value.
  let size = 0;

  function asText(text: string, type: string): string {
    remark(`holds a ${type}, which became text`);
    return text;
  }

  function convert(wrapped: JavaValue, depth: number): Json {
    const value = unwrap(wrapped);
    size += typeof value === "string" ? value.length + 1 : 1;
    if (size > LIMITS.data || depth >= LIMITS.depth) throw new Unsupported("it is too large, or contains itself");
    if (typeof value === "bigint") {
      return Number.isSafeInteger(Number(value)) ? Number(value) : asText(String(value), "long too large for JSON");
    }
    if (typeof value === "number" && !Number.isFinite(value)) return asText(String(value), "number that is not finite");
    if (typeof value !== "object" || value === null) return value;

    const object = (entries: [JavaValue, JavaValue][]): Json =>
      Object.fromEntries(
        entries.map(([key, inner]) => {
          const name = convert(key, depth + 1);
          if (typeof name === "object") throw new Unsupported("a map's key is not text or a number");
          return [String(name), convert(inner, depth + 1)];
        }),
      );
    const entries = entriesOf(value);
    if (entries) return object(entries);
    const items = itemsOf(value);
    if (items) return items.map((item) => convert(item, depth + 1));

    const bean = value as JavaObject;
    const [name = ""] = bean.classes;
    if (bean.is("java.util.Date")) return asText(new Date(timeOf(bean)).toISOString(), name);
    if (name === "java.math.BigDecimal" || name === "java.math.BigInteger") return asText(decimalText(bean), name);
    if (/^javax?\./.test(name) || bean.written.length + bean.blocks.length > 0) {
      throw new Unsupported(`it holds a ${name}, which has no JSON form`);
    }
    remark(`holds a ${name}, which became an object of its fields`);
    return object([...bean.fields]);
  }

  return convert(root, 0);
}

/** The key under which a job for a remote executor holds that executor's bean. */
export const EXECUTOR_BEAN = "executorBean";

/** What the Java adapter makes of JSON when it is told no class, and the JDK's private classes of lists and maps. */
const IMPLIED = /^java\.(?:lang\.(?:Boolean|Integer)|util\.(?:ArrayList|(?:Linked)?HashMap|CollSer|.*\$.*))$/;

/** Reads a JOB_DATA column: a serialized map or, under `useProperties`, properties. Adds values' classes to `types`. */
export function readJobData(bytes: unknown, notes: string[], types: Record<string, string>): DataMap {
  if (bytes === null) return {};
  if (!Buffer.isBuffer(bytes)) throw new Unsupported("its data is in a column that does not hold bytes");
  if (bytes.length === 0) return {};
  if (!isSerialized(bytes)) {
    // Java opens that text with a comment. Anything else is some other delegate's format.
    if (bytes.toString("latin1", 0, 1) !== "#") throw new Unsupported("its data is in an unknown format");
    return parse(bytes.toString("latin1")) as DataMap;
  }
  const map = unwrap(readSerialized(bytes));
  const entries = map === null ? [] : entriesOf(map);
  if (!entries) throw new Unsupported("its data is not a map");

  const data: [string, Json][] = [];
  for (const [key, value] of entries) {
    if (typeof key !== "string") throw new Unsupported("its data has a key that is not text");
    const remarks = new Set<string>();
    try {
      data.push([key, toJson(value, (text) => remarks.add(text))]);
      const type = classNameOf(value);
      if (type && key !== EXECUTOR_BEAN && !IMPLIED.test(type)) types[key] = type;
      if (key !== EXECUTOR_BEAN) for (const text of remarks) notes.push(`data "${key}" ${text}`);
    } catch (error) {
      // Without its executor's bean, a job would go to the wrong pool.
      if (!(error instanceof Unsupported) || key === EXECUTOR_BEAN) throw error;
      notes.push(`data "${key}" is left out: ${error.message}`);
    }
  }
  return Object.fromEntries(data);
}
