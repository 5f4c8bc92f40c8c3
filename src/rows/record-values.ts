import {
  CLOSE_BRACE,
  COMMA,
  JsonSyntaxError,
  Kind,
  kindAt,
  skipColon,
  skipSpace,
  skipString,
  skipValue,
} from '../json/scan.js';
import { stringAt } from '../json/text.js';
import { KnownBytes } from '../json/known-bytes.js';
import type { Encode } from '../codecs/codec.js';
import { noChanges } from '../codecs/value-changes.js';
import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { ExtraFields } from './extra-fields.js';

const ABSENT = -1;
const STOP = -1;
const MAX_LABEL_BYTES = 1024;

/** Which members of a record are gathered into one value, that of `_sdc_extra`. */
interface Gathering {
  /** The index of that value. */
  index: number;
  /** The paths of declared members that are gathered. */
  overflow: string[][];
  /** The paths of the objects whose undeclared members, at any depth, are gathered. */
  keptUnder: string[][];
}

/** A name that may occur in a record, at the top or inside an object that is flattened. */
class Member {
  /** Its name and colon, with their spaces, as the last record spelt them. */
  label: KnownBytes | undefined;
  /** The index of its value, unless it is flattened or has no column. */
  index = ABSENT;
  /** It goes into `_sdc_extra` whole. */
  isGathered = false;
  /** Its undeclared members go into `_sdc_extra`. */
  keepsUndeclared = false;
  readonly children = new Map<string, Member>();
  /** The indexes of the values inside it, if it is flattened. */
  readonly leaves: number[] = [];
  /** Its first member, and the member after it, in the last record. Taps keep to one order, so these are good guesses. */
  first: Member | undefined;
  next: Member | undefined;

  constructor(readonly path: string[]) {}

  rememberLabel(bytes: Buffer, start: number, end: number): void {
    if (end - start > MAX_LABEL_BYTES || this.label?.isAt(bytes, start)) return;
    this.label = new KnownBytes(Buffer.from(bytes.subarray(start, end)));
  }

  child(name: string): Member {
    if (!this.children.has(name)) this.children.set(name, new Member([...this.path, name]));
    return this.children.get(name)!;
  }

  descendant(path: string[]): Member {
    return path.reduce<Member>((member, name) => member.child(name), this);
  }

  keepUndeclared(): void {
    this.keepsUndeclared = true;
    for (const child of this.children.values()) child.keepUndeclared();
  }
}

/** Finds where each wanted value is in a record's bytes, checking the JSON on the way. */
export class RecordValues {
  bytes: Buffer = Buffer.alloc(0);
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly traits: Uint8Array;
  /** The paths of the record's members that its SCHEMA does not declare. */
  undeclared: string[][] = [];
  /** Those of them that were not gathered either. */
  dropped: string[][] = [];
  /** What `write` has changed since `clearChanges`. */
  readonly changes = noChanges();
  lastNulledField = '';
  /** The path of an object that was to be flattened and is some other value. */
  notAnObject: string[] | undefined;
  /** An object that was to be flattened is null, and so stands for each value beneath it. */
  hasNullObject = false;
  readonly #root = new Member([]);
  readonly #found = { traits: 0 };
  readonly #extra: ExtraFields | undefined;
  /** `readFirst` stops once it has found `#toFind` more of the values below this index. */
  #stopAfter = 0;
  #toFind = 0;

  /** Value `i` is at `paths[i]`, or absent if that is undefined or empty. Members at `ignored` are passed over in silence. */
  constructor(
    paths: (string[] | undefined)[],
    ignored: string[] = [],
    private readonly gathering?: Gathering,
  ) {
    this.starts = new Int32Array(paths.length);
    this.ends = new Int32Array(paths.length);
    this.traits = new Uint8Array(paths.length);
    for (const name of ignored) this.#root.child(name);
    for (const [index, path] of paths.entries()) {
      let member = this.#root;
      for (const name of path ?? []) {
        member.leaves.push(index);
        member = member.child(name);
      }
      if (path?.length) member.index = index;
    }
    if (!gathering) return;
    this.#extra = new ExtraFields();
    for (const path of gathering.overflow) this.#root.descendant(path).isGathered = true;
    for (const path of gathering.keptUnder) this.#root.descendant(path).keepUndeclared();
  }

  has(index: number): boolean {
    return this.starts[index] !== ABSENT;
  }

  /** Null if it is absent. */
  kind(index: number): number {
    return this.has(index) ? kindAt(this.bytes, this.starts[index]!) : Kind.Null;
  }

  write(index: number, encode: Encode, out: CopyBuffer): void {
    encode(out, this.bytes, this.starts[index]!, this.ends[index]!, this.traits[index]!, this.changes);
  }

  noteNulled(field: string): void {
    this.changes.nulledValues++;
    this.lastNulledField = field;
  }

  clearChanges(): void {
    const { changes } = this;
    changes.replacedCharacters = changes.quotedNumbers = changes.nulledValues = 0;
    changes.truncatedTimes = changes.droppedFields = 0;
  }

  /** Whether the record had a member for `_sdc_extra`. If so, `bytes` is a copy and no longer the record's. */
  get hasGathered(): boolean {
    return this.gathering !== undefined && this.has(this.gathering.index);
  }

  /** Reads the object that runs from `start` to `end`. Throws JsonSyntaxError if no one object does. */
  read(bytes: Buffer, start: number, end: number): void {
    this.#clear(this.starts.length);
    this.notAnObject = undefined;
    this.hasNullObject = false;
    this.#stopAfter = 0;
    const after = this.#begin(bytes, start);
    if (after !== end) throw new JsonSyntaxError(after);
    if (this.#extra?.isEmpty === false) this.#takeGathered(this.#extra, start, end);
  }

  /** Reads only as far as it must to find the first `count` values. */
  readFirst(bytes: Buffer, start: number, count: number): void {
    this.#clear(count);
    this.#stopAfter = this.#toFind = count;
    this.#begin(bytes, start);
  }

  /** Reads one value that is known to be at `at`, inside `depth` objects other than the record. Says where it ends. */
  readOne(bytes: Buffer, index: number, at: number, depth: number): number {
    this.bytes = bytes;
    return this.#take(index, at, depth);
  }

  /** Lets go of the last record's bytes. They are part of a whole chunk of input, and a run can have many streams. */
  release(): void {
    this.bytes = Buffer.alloc(0);
  }

  /** Puts other JSON in the place of some values. */
  replace(replacements: [index: number, json: string][]): void {
    const added = Buffer.from(`${replacements.map(([, json]) => json).join(' ')}\n`);
    const present = [...this.starts.keys()].filter((index) => this.has(index));
    const from = Math.min(...present.map((index) => this.starts[index]!));
    const to = Math.max(...present.map((index) => this.ends[index]!));
    for (const index of present) {
      this.starts[index]! -= from;
      this.ends[index]! -= from;
    }
    this.bytes = Buffer.concat([this.bytes.subarray(from, to), added]);
    let at = to - from;
    for (const [index] of replacements) at = this.#take(index, at, 0) + 1;
  }

  /** For a record's few values, a loop is quicker than a call to `fill`. */
  #clear(count: number): void {
    const { starts } = this;
    for (let index = 0; index < count; index++) starts[index] = ABSENT;
  }

  #begin(bytes: Buffer, start: number): number {
    this.bytes = bytes;
    if (this.undeclared.length > 0) [this.undeclared, this.dropped] = [[], []];
    this.#extra?.clear();
    if (kindAt(bytes, start) !== Kind.Object) throw new JsonSyntaxError(start);
    return this.#readObject(this.#root, start, 0);
  }

  #take(index: number, at: number, depth: number): number {
    const found = this.#found;
    found.traits = 0;
    const end = skipValue(this.bytes, at, depth, found);
    this.starts[index] = at;
    this.ends[index] = end;
    this.traits[index] = found.traits;
    return end;
  }

  /** All values must be in one buffer, so the record is copied into a new one that has the gathered object after it. */
  #takeGathered(extra: ExtraFields, start: number, end: number): void {
    const { starts, ends } = this;
    for (let index = 0; index < starts.length; index++) {
      if (!this.has(index)) continue;
      starts[index]! -= start;
      ends[index]! -= start;
    }
    this.bytes = extra.after(this.bytes.subarray(start, end));
    this.#take(this.gathering!.index, end - start, -1);
  }

  #noteUndeclared(parent: Member, name: string): void {
    const path = [...parent.path, name];
    this.undeclared.push(path);
    if (!parent.keepsUndeclared) this.dropped.push(path);
  }

  #readObject(parent: Member, start: number, depth: number): number {
    const { bytes } = this;
    let previous: Member | undefined;
    for (let at = start + 1; ; at++) {
      const memberStart = at;
      let member = previous ? previous.next : parent.first;
      if (member?.label?.isAt(bytes, at)) {
        at = skipSpace(bytes, at + member.label.length);
      } else {
        const nameStart = skipSpace(bytes, at);
        if (at === start + 1 && bytes[nameStart] === CLOSE_BRACE) return nameStart + 1;
        const nameEnd = skipString(bytes, nameStart);
        const name = stringAt(bytes, nameStart, nameEnd);
        const valueStart = skipColon(bytes, nameEnd);
        member = parent.children.get(name);
        if (!member) this.#noteUndeclared(parent, name);
        else if (previous) previous.next = member;
        else parent.first = member;
        member?.rememberLabel(bytes, at, valueStart);
        at = valueStart;
      }
      if (member && member.index !== ABSENT) {
        at = this.#take(member.index, at, depth);
        if (member.index < this.#stopAfter && --this.#toFind === 0) return STOP;
      } else if (member?.children.size) {
        const opened = this.#extra?.openObject(bytes, memberStart, at);
        at = this.#readFlattened(member, at, depth);
        if (at === STOP) return STOP;
        this.#extra?.closeObject(opened!);
      } else {
        at = skipValue(bytes, at, depth);
        if (member ? member.isGathered : parent.keepsUndeclared) this.#extra!.add(bytes, memberStart, at);
      }
      previous = member ?? previous;
      if (bytes[at] === COMMA) continue;
      at = skipSpace(bytes, at);
      if (bytes[at] === CLOSE_BRACE) return at + 1;
      if (bytes[at] !== COMMA) throw new JsonSyntaxError(at);
    }
  }

  #readFlattened(member: Member, at: number, depth: number): number {
    const kind = kindAt(this.bytes, at);
    for (const index of member.leaves) {
      if (kind === Kind.Null) this.#take(index, at, depth);
      else this.starts[index] = ABSENT;
    }
    if (kind === Kind.Object) return this.#readObject(member, at, depth + 1);
    if (kind === Kind.Null) this.hasNullObject = true;
    else this.notAnObject = member.path;
    return skipValue(this.bytes, at, depth);
  }
}
