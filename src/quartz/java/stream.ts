/**
 * Reads Java's object serialization stream as inert data: class names are labels, and nothing is looked up or run.
 * The grammar is that of the Java Object Serialization Specification, chapter 6.
 */
import { Unsupported } from "../../importing/unsupported.js";

export type JavaValue = null | boolean | number | bigint | string | JavaValue[] | JavaObject;

export class JavaObject {
  readonly fields = new Map<string, JavaValue>();
  /** The objects and the raw bytes that its classes wrote by hand, after their fields. */
  readonly written: JavaValue[] = [];
  readonly blocks: Buffer[] = [];

  /** `classes` names its class first, then each one above it. */
  constructor(readonly classes: string[]) {}

  is(className: string): boolean {
    return this.classes.includes(className);
  }
}

class ClassDescription {
  flags = 0;
  fields: { type: string; name: string }[] = [];
  /** Itself, then each class above it. */
  lineage: ClassDescription[] = [this];

  constructor(readonly name: string) {}
}

const TAG = {
  null: 0x70,
  reference: 0x71,
  classDescription: 0x72,
  object: 0x73,
  string: 0x74,
  array: 0x75,
  class: 0x76,
  block: 0x77,
  endOfBlocks: 0x78,
  longBlock: 0x7a,
  longString: 0x7c,
  proxyDescription: 0x7d,
  enum: 0x7e,
} as const;
const WRITES_BY_HAND = 0x01;
const EXTERNALIZABLE = 0x04;
const IN_BLOCKS = 0x08;
const FIRST_HANDLE = 0x7e0000;
const DEEPEST = 200;

const arrayClasses = new WeakMap<JavaValue[], string>();

/** The name of an object's or an array's class, as `Class.forName` takes it. */
export function classNameOf(value: JavaValue): string | undefined {
  return value instanceof JavaObject ? value.classes[0] : Array.isArray(value) ? arrayClasses.get(value) : undefined;
}

export const isSerialized = (bytes: Buffer): boolean => bytes.toString("hex", 0, 4) === "aced0005";

const damaged = (why: string): Unsupported => new Unsupported(`its serialized Java cannot be read (${why})`);

/** Java's "modified UTF-8" encodes each UTF-16 unit by itself, so a UTF-8 decoder would spoil emoji and NUL. */
function decodeText(bytes: Buffer): string {
  return bytes.toString("latin1").replace(/[\xc0-\xdf].|[\xe0-\xef]../gs, (unit) => {
    const low = (i: number): number => unit.charCodeAt(i) & 0x3f;
    return String.fromCharCode(unit.length === 2 ? (low(0) << 6) | low(1) : (low(0) << 12) | (low(1) << 6) | low(2));
  });
}

class Reader {
  private position = 4;
  private depth = 0;
  private readonly handles: (JavaValue | ClassDescription)[] = [];

  constructor(private readonly bytes: Buffer) {}

  value(): JavaValue {
    const item = this.item();
    return item instanceof ClassDescription ? item.name : item;
  }

  private take(length: number): Buffer {
    if (length > this.bytes.length - this.position) throw damaged("it ends early");
    return this.bytes.subarray(this.position, (this.position += length));
  }

  private unsigned(length: 1 | 2 | 4): number {
    return this.take(length).readUIntBE(0, length);
  }

  private text(length = this.unsigned(2)): string {
    return decodeText(this.take(length));
  }

  private remember<T extends JavaValue | ClassDescription>(item: T): T {
    this.handles.push(item);
    return item;
  }

  private item(): JavaValue | ClassDescription {
    if (++this.depth > DEEPEST) throw damaged("it is nested too deeply");
    const item = this.tagged(this.unsigned(1));
    this.depth--;
    return item;
  }

  private tagged(tag: number): JavaValue | ClassDescription {
    switch (tag) {
      case TAG.null:
        return null;
      case TAG.reference: {
        const known = this.handles[this.unsigned(4) - FIRST_HANDLE];
        if (known === undefined) throw damaged("it refers to nothing");
        return known;
      }
      case TAG.string:
        return this.remember(this.text());
      case TAG.longString:
        return this.remember(this.text(Number(this.take(8).readBigUInt64BE())));
      case TAG.classDescription:
        return this.classDescription();
      case TAG.proxyDescription: {
        const description = this.remember(new ClassDescription("proxy"));
        for (let interfaces = this.unsigned(4); interfaces > 0; interfaces--) this.text();
        return this.withParent(description);
      }
      case TAG.class:
        return this.remember(this.classOf().name);
      case TAG.enum: {
        const constant = this.remember(new JavaObject(this.classOf().lineage.map(({ name }) => name)));
        constant.fields.set("name", this.value());
        return constant;
      }
      case TAG.array:
        return this.array(this.classOf());
      case TAG.object:
        return this.object(this.classOf());
      default:
        throw damaged(`it has the unknown tag ${tag}`);
    }
  }

  private classOf(): ClassDescription {
    const description = this.item();
    if (description instanceof ClassDescription) return description;
    throw damaged("an object has no class");
  }

  private classDescription(): ClassDescription {
    const description = this.remember(new ClassDescription(this.text()));
    this.take(8); // serialVersionUID
    description.flags = this.unsigned(1);
    for (let count = this.unsigned(2); count > 0; count--) {
      const type = String.fromCharCode(this.unsigned(1));
      description.fields.push({ type, name: this.text() });
      if (type === "L" || type === "[") this.item();
    }
    return this.withParent(description);
  }

  private withParent(description: ClassDescription): ClassDescription {
    this.handWritten(new JavaObject([]));
    const parent = this.item();
    if (parent instanceof ClassDescription) description.lineage = [description, ...parent.lineage];
    if (description.lineage.length > DEEPEST) throw damaged("a class has too many ancestors");
    return description;
  }

  private handWritten(into: JavaObject): void {
    for (let tag = this.unsigned(1); tag !== TAG.endOfBlocks; tag = this.unsigned(1)) {
      if (tag === TAG.block || tag === TAG.longBlock) {
        into.blocks.push(this.take(this.unsigned(tag === TAG.block ? 1 : 4)));
      } else {
        this.position--;
        into.written.push(this.value());
      }
    }
  }

  private array({ name }: ClassDescription): JavaValue[] {
    const items = this.remember<JavaValue[]>([]);
    arrayClasses.set(items, name);
    for (let length = this.unsigned(4); length > 0; length--) items.push(this.field(name.charAt(1)));
    return items;
  }

  private object({ lineage, flags }: ClassDescription): JavaObject {
    const object = this.remember(new JavaObject(lineage.map(({ name }) => name)));
    if (flags & EXTERNALIZABLE) {
      if (!(flags & IN_BLOCKS)) throw damaged(`only ${object.classes[0]} itself knows its format`);
      this.handWritten(object);
      return object;
    }
    for (const description of lineage.toReversed()) {
      for (const { type, name } of description.fields) object.fields.set(name, this.field(type));
      if (description.flags & WRITES_BY_HAND) this.handWritten(object);
    }
    return object;
  }

  private field(type: string): JavaValue {
    switch (type) {
      case "Z":
        return this.unsigned(1) !== 0;
      case "C":
        return String.fromCharCode(this.unsigned(2));
      case "B":
        return this.take(1).readInt8();
      case "S":
        return this.take(2).readInt16BE();
      case "I":
        return this.take(4).readInt32BE();
      case "J":
        return this.take(8).readBigInt64BE();
      case "F":
        return shortestFloat(this.take(4).readFloatBE());
      case "D":
        return this.take(8).readDoubleBE();
      default:
        return this.value();
    }
  }
}

/** 0.1f is 0.1 to whoever wrote it, though it widens to 0.10000000149011612. */
function shortestFloat(float: number): number {
  const candidates = Array.from({ length: 9 }, (_, i) => Number(float.toPrecision(i + 1)));
  return candidates.find((candidate) => Math.fround(candidate) === float) ?? float;
}

export function readSerialized(bytes: Buffer): JavaValue {
  if (!Buffer.isBuffer(bytes) || !isSerialized(bytes)) throw damaged("it does not start as such a stream does");
  return new Reader(bytes).value();
}
