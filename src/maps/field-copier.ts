import type { Fields } from '../expressions/compile.js';
import { valueAt } from '../expressions/json.js';
import type { Dict, Value } from '../expressions/values.js';
import { KnownBytes } from '../json/known-bytes.js';
import {
  CLOSE_BRACE,
  COMMA,
  JsonSyntaxError,
  OPEN_BRACE,
  skipColon,
  skipSpace,
  skipString,
  skipValue,
} from '../json/scan.js';
import { stringAt } from '../json/text.js';
import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import type { RecordMessage } from '../singer/messages.js';

/** A record's names can be data, so only so many are remembered, and only short ones. */
const MAX_MEMBERS = 4096;
const MAX_LEAD_BYTES = 256;
const ABSENT = -1;

/** A name at the top of a record. */
class Member {
  /** The bytes between the last comma or brace and its value, as they last were. */
  lead: KnownBytes | undefined;
  /** What came after it in the last record. Taps keep to one order. */
  next: Member | undefined;
  /** Where its value is in the last record, if that had it. Only wanted fields are cleared between records. */
  start = ABSENT;
  end = ABSENT;

  constructor(readonly isKept: boolean) {}
}

export function appendByte(out: CopyBuffer, byte: number): void {
  const at = out.claim(1);
  out.bytes[at] = byte;
}

/** Copies a record's fields as bytes, without building them, and notes where the wanted ones are. */
export class FieldCopier {
  readonly #members = new Map<string, Member>();
  readonly #wanted: Member[];
  readonly #beforeFirst = new Member(false);

  constructor(
    private readonly isKept: (field: string) => boolean,
    wanted: string[],
  ) {
    for (const field of wanted) this.#members.set(field, new Member(isKept(field)));
    this.#wanted = [...this.#members.values()];
  }

  /** Adds the kept fields to `out`, with a comma after each. Throws JsonSyntaxError unless the record is one object. */
  copy(record: RecordMessage, out: CopyBuffer): void {
    const { bytes, start } = record;
    if (bytes[start] !== OPEN_BRACE) throw new JsonSyntaxError(start);
    for (const member of this.#wanted) member.start = ABSENT;
    let at = skipSpace(bytes, start + 1);
    // Neighbours that are kept are copied in one piece.
    let keptFrom = ABSENT;
    let previous = this.#beforeFirst;
    for (let more = bytes[at] !== CLOSE_BRACE; more;) {
      let member = previous.next;
      if (member?.lead?.isAt(bytes, at)) member.start = skipSpace(bytes, at + member.lead.length);
      else member = previous.next = this.#memberAt(bytes, at);
      if (member.isKept) {
        if (keptFrom === ABSENT) keptFrom = at;
      } else if (keptFrom !== ABSENT) {
        out.append(bytes, keptFrom, at);
        keptFrom = ABSENT;
      }
      at = skipSpace(bytes, (member.end = skipValue(bytes, member.start, 0)));
      more = bytes[at] === COMMA;
      if (more) at++;
      previous = member;
    }
    if (bytes[at] !== CLOSE_BRACE || at + 1 !== record.end) throw new JsonSyntaxError(at);
    if (keptFrom !== ABSENT) {
      out.append(bytes, keptFrom, at);
      appendByte(out, COMMA);
    }
  }

  /** `record` must be the one that was copied last. */
  fieldsOf(record: RecordMessage): SourceFields {
    return new SourceFields(record, this.#members);
  }

  #memberAt(bytes: Buffer, at: number): Member {
    const nameStart = skipSpace(bytes, at);
    const nameEnd = skipString(bytes, nameStart);
    const name = stringAt(bytes, nameStart, nameEnd);
    const member = this.#members.get(name) ?? new Member(this.isKept(name));
    member.start = skipColon(bytes, nameEnd);
    if (member.start - at > MAX_LEAD_BYTES) return member;
    if (this.#members.size < MAX_MEMBERS) this.#members.set(name, member);
    if (this.#members.has(name) && !member.lead?.isAt(bytes, at))
      member.lead = new KnownBytes(Buffer.from(bytes.subarray(at, member.start)));
    return member;
  }
}

/** The wanted fields of one record. */
class SourceFields implements Fields {
  #all: Dict | undefined;

  constructor(
    private readonly record: RecordMessage,
    private readonly members: ReadonlyMap<string, Member>,
  ) {}

  get size(): number {
    return this.record.end - this.record.start;
  }

  get(name: string): Value | undefined {
    const { start, end } = this.members.get(name)!;
    return start === ABSENT ? undefined : valueAt(this.record.bytes, start, end);
  }

  all(): Dict {
    const { bytes, start, end } = this.record;
    return (this.#all ??= valueAt(bytes, start, end) as Dict);
  }

  /** Adds the field's JSON as it was sent, or nothing if the record lacks it. */
  copy(name: string, out: CopyBuffer): void {
    const { start, end } = this.members.get(name)!;
    if (start !== ABSENT) out.append(this.record.bytes, start, end);
  }
}
