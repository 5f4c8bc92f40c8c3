import {
  CLOSE_BRACE,
  COMMA,
  JsonSyntaxError,
  JsonTooDeep,
  Kind,
  MAX_DEPTH,
  OPEN_BRACKET,
  kindAt,
  skipColon,
  skipSpace,
  skipString,
  skipValue,
} from '../json/scan.js';
import { approximateValue, stringAt } from '../json/text.js';
import type { Lines } from './lines.js';
import { isKnownType, misspeltType, shapeProblem } from './message-shapes.js';
import type { JsonSchema, Message, RecordMessage } from './messages.js';
import { RecordFrame } from './record-frame.js';
import { StateFrame } from './state-frame.js';

type Span = readonly [start: number, end: number];
type Members = Map<string, Span>;

/** Enough for a tap that interleaves a parent stream with its children. */
const FRAMES_KEPT = 4;
const CARRIAGE_RETURN = 0x0d;
const FIX_THE_TAP = 'Fix the tap, and check that nothing else writes to its stdout.';

/** Turns the current line into a message. */
export class MessageParser {
  #frames: RecordFrame[] = [];
  #stateFrame: StateFrame | undefined;

  constructor(readonly lines: Lines) {}

  parse(): Message {
    return this.guessRecord() ?? this.#stateFrame?.match(this.lines) ?? this.parseInFull();
  }

  /** The line's record, if the bytes around it are those of a recent RECORD. It is not `checked`. */
  guessRecord(): RecordMessage | undefined {
    for (const frame of this.#frames) {
      const record = frame.match(this.lines);
      if (record) return record;
    }
    return undefined;
  }

  parseInFull(): Message {
    const members = withInputErrors(this.lines, readMembers);
    const message = toMessage(this.lines, members);
    if (message.type === 'STATE') this.#stateFrame = new StateFrame(this.lines, ...members.get('value')!);
    if (message.type === 'RECORD' && message.mappedBy === undefined) {
      this.#frames = [new RecordFrame(this.lines, message), ...this.#frames.slice(0, FRAMES_KEPT - 1)];
    }
    return message;
  }
}

/** The current line as a record with no message around it, as in a BATCH file. */
export function bareRecord(lines: Lines, stream: string): RecordMessage {
  const { bytes, start } = lines;
  const end = withInputErrors(lines, () => expectLineEnd(lines, skipValue(bytes, start, -1)));
  if (kindAt(bytes, start) !== Kind.Object)
    throw lines.error('the line is not a JSON object', remedyFor(lines, start), stream);
  const rest = { activateVersion: undefined, extractedStart: 0, extractedEnd: 0 };
  return { type: 'RECORD', stream, bytes, start, end, checked: true, ...rest };
}

/** A file that another program saved is often JSON, but not one object to a line. */
function remedyFor({ bytes, start, end }: Lines, offset: number): string {
  if (bytes[offset] === CARRIAGE_RETURN && offset < end - 1)
    return 'Its lines end in CR alone. Save it with LF or CRLF.';
  if (
    bytes[start] === OPEN_BRACKET &&
    /^\[\s*(\{|$)/.test(bytes.toString('latin1', start, Math.min(end, start + 80)))
  ) {
    return "It starts a JSON array. Write one object a line, as jq -c '.[]' does.";
  }
  return FIX_THE_TAP;
}

function withInputErrors<T>(lines: Lines, read: (lines: Lines) => T): T {
  try {
    return read(lines);
  } catch (error) {
    if (error instanceof JsonTooDeep) {
      throw lines.error(
        `a value nests deeper than the limit of ${MAX_DEPTH} levels`,
        'Deselect that field in the tap.',
      );
    }
    if (!(error instanceof JsonSyntaxError)) throw error;
    if (lines.unterminated && error.offset >= lines.end) throw lines.cutOff();
    throw lines.error(
      `the line is not a JSON object (at byte ${error.offset - lines.start + 1})`,
      remedyFor(lines, error.offset),
    );
  }
}

function expectLineEnd({ bytes, end }: Lines, at: number): number {
  if (skipSpace(bytes, at) !== end) throw new JsonSyntaxError(at);
  return at;
}

function readMembers(lines: Lines): Members {
  const { bytes, start } = lines;
  if (kindAt(bytes, start) !== Kind.Object) throw new JsonSyntaxError(start);
  const members: Members = new Map();
  let at = skipSpace(bytes, start + 1);
  while (bytes[at] !== CLOSE_BRACE) {
    if (members.size > 0) {
      if (bytes[at] !== COMMA) throw new JsonSyntaxError(at);
      at = skipSpace(bytes, at + 1);
    }
    const nameEnd = skipString(bytes, at);
    const valueStart = skipColon(bytes, nameEnd);
    // The limit on nesting counts from a record's fields.
    const valueEnd = skipValue(bytes, valueStart, -1);
    members.set(stringAt(bytes, at, nameEnd), [valueStart, valueEnd]);
    at = skipSpace(bytes, valueEnd);
  }
  expectLineEnd(lines, at + 1);
  return members;
}

function toMessage(lines: Lines, members: Members): Message {
  const { bytes } = lines;
  const kindOf = (name: string) => (members.has(name) ? kindAt(bytes, members.get(name)![0]) : Kind.Null);
  const valueOf = (name: string) => (members.has(name) ? approximateValue(bytes, ...members.get(name)!) : undefined);
  if (kindOf('type') !== Kind.String) throw lines.error('the message has no "type"', FIX_THE_TAP);
  const type = (valueOf('type') as string).toUpperCase();
  if (!isKnownType(type)) {
    // A RECORD that was skipped would be a row that a refresh finds missing.
    const meant = misspeltType(type);
    if (meant) throw lines.error(`the message's type is a misspelling of ${meant}`, FIX_THE_TAP);
    return { type: 'OTHER', name: type };
  }

  // A record or a STATE value can be large, and only its kind is checked.
  const outline = (name: string) =>
    (name === 'record' || name === 'value') && kindOf(name) === Kind.Object ? {} : valueOf(name);
  const fields = Object.fromEntries([...members.keys()].map((name) => [name, outline(name)]));
  const problem = shapeProblem(type, fields);
  const stream = fields.stream as string;
  if (problem) throw lines.error(problem, FIX_THE_TAP, kindOf('stream') === Kind.String ? stream : undefined);

  // Kept as text: a version in nanoseconds outgrows a double.
  const activateVersion =
    kindOf('version') === Kind.Number
      ? bytes.toString('latin1', ...members.get('version')!)
      : ((fields.version as string | null | undefined) ?? undefined);

  switch (type) {
    case 'RECORD': {
      const [start, end] = members.get('record')!;
      const [quote, afterQuote] = fields.time_extracted ? members.get('time_extracted')! : [-1, 1];
      const [extractedStart, extractedEnd] = [quote + 1, afterQuote - 1];
      const record = { type, stream, bytes, start, end, checked: true, activateVersion, extractedStart, extractedEnd };
      return typeof fields.mapped_by === 'string' ? { ...record, mappedBy: fields.mapped_by } : record;
    }
    case 'STATE':
      return { type, value: bytes.toString('utf8', ...members.get('value')!) };
    case 'SCHEMA': {
      const [keyProperties, bookmarkProperties] = [names(fields.key_properties), names(fields.bookmark_properties)];
      return { type, stream, schema: fields.schema as JsonSchema, keyProperties, bookmarkProperties };
    }
    case 'ACTIVATE_VERSION':
      return { type, stream, activateVersion: activateVersion! };
    default: {
      const { format, compression } = fields.encoding as { format: string; compression?: unknown };
      const claimsGzip = typeof compression === 'string' && compression.toLowerCase() === 'gzip';
      return { type: 'BATCH', stream, format: format.toLowerCase(), claimsGzip, manifest: fields.manifest as string[] };
    }
  }
}

/** Older taps send one name without a list around it. */
const names = (value: unknown) => [...new Set([value].flat().filter((name) => typeof name === 'string'))];
