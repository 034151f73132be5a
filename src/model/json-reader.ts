/** Reads JSON that a user sent or typed. Unlike `JSON.parse`, it refuses a number that it would have to round. */
import { getManyValues, none } from "stream-chain/defs.js";
import { Assembler } from "stream-json/core/assembler.js";
import { jsonParser, type Token } from "stream-json/core/parser.js";
import { CarillonError, invalidInput, messageOf } from "./errors.js";
import { survivesJson, wouldChange } from "./json.js";
import { LIMITS } from "./limits.js";
import { ITEMS_PER_PACK, PackedList } from "./packed-list.js";

/** V8 copies shorter substrings than this. A longer one points into the text that it was cut from. */
const SHORTEST_SLICE = 13;

/**
 * Takes the text in pieces, and checks the limits on depth and values as it goes, because `[[[[…` or `[{},{},…` takes
 * far more memory than its text. Text that is not JSON throws a `SyntaxError`, and any other fault a `CarillonError`.
 */
export class JsonReader {
  private readonly tokenize = jsonParser({ streamValues: false, maxDepth: Infinity });
  private readonly assembler = new Assembler();
  private values = 0;
  /** For a list that the assembler has made, the items that have been taken from its front. */
  private readonly packed = new Map<unknown, PackedList<unknown>>();

  /** `subject` names the text in messages. A long list in the top object's `bulkField` is given as a `PackedList`. */
  constructor(
    private readonly subject: string,
    private readonly bulkField?: string,
  ) {}

  write(text: string): void {
    for (const token of this.tokensIn(text)) this.take(token);
  }

  end(): unknown {
    for (const token of this.tokensIn(none)) this.take(token);
    const value: unknown = this.assembler.current;
    if (this.packed.size === 0) return value;
    const rest = (value as Record<string, unknown[]>)[this.bulkField!]!;
    const list = this.packed.get(rest);
    list?.add(rest);
    return { ...(value as object), [this.bulkField!]: list ?? rest };
  }

  private tokensIn(text: string | typeof none): Token[] {
    try {
      const tokens = this.tokenize(text as string);
      return tokens === none ? [] : getManyValues(tokens);
    } catch (error) {
      throw new SyntaxError(messageOf(error).replace(/^Parser (?:cannot parse input:|has) /, ""));
    }
  }

  private take(token: Token): void {
    const { assembler } = this;
    if (token.name === "numberValue" && !survivesJson(token.value)) {
      throw invalidInput([{ path: this.pathOfNext(), message: wouldChange(token.value) }]);
    }
    // A string that is kept for long, such as a cron expression in a cache, must not keep the whole piece in memory.
    if (token.name === "stringValue" && token.value.length >= SHORTEST_SLICE) {
      assembler.stringValue(structuredClone(token.value));
    } else assembler.consume(token);
    if (token.name !== "keyValue" && token.name !== "endObject" && token.name !== "endArray") this.values++;
    if (assembler.depth > LIMITS.bodyDepth) throw this.tooLarge(`is nested more than ${LIMITS.bodyDepth} deep`);
    if (this.values > LIMITS.bodyValues) throw this.tooLarge(`holds more than ${LIMITS.bodyValues} values`);
    if (assembler.depth === 2) this.packIfLong(assembler.current);
  }

  private packIfLong(list: unknown): void {
    if (!Array.isArray(list) || list.length !== ITEMS_PER_PACK || this.assembler.path[0] !== this.bulkField) return;
    if (!this.packed.has(list)) this.packed.set(list, new PackedList());
    this.packed.get(list)!.add(list.splice(0));
  }

  private pathOfNext(): (string | number)[] {
    const { path, stack, key, current, done } = this.assembler;
    if (done) return [];
    const [field, index, ...rest] = [...path, key ?? (current as unknown[]).length];
    // The stack has each unfinished value, followed by its key.
    const taken = this.packed.get(stack[2] ?? current)?.length;
    return index === undefined ? [field!] : [field!, taken ? taken + Number(index) : index, ...rest];
  }

  private tooLarge(fault: string): CarillonError {
    return new CarillonError("too-large", `${this.subject} ${fault}`);
  }
}

export function readJson(text: string): unknown {
  const reader = new JsonReader("the JSON");
  reader.write(text);
  return reader.end();
}
