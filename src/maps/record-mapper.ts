// Maps the records of one stream. A field that the map leaves alone is copied as bytes, and is never built.
import { InputError } from '../common/errors.js';
import type { Expression } from '../expressions/compile.js';
import { toJson } from '../expressions/json.js';
import { AbsentField, EvaluationError } from '../expressions/limits.js';
import { isTruthy } from '../expressions/values.js';
import { CLOSE_BRACE, COMMA, NEWLINE, OPEN_BRACE } from '../json/scan.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import type { Dropped, RecordTransform, RecordView } from '../rows/record-transform.js';
import type { Declaration } from '../schema/declaration.js';
import type { Expressions } from './expressions.js';
import { FieldCopier, appendByte } from './field-copier.js';
import { DELETE_MARKS, type MappedSchema } from './mapped-schema.js';
import type { Rule } from './rules.js';

const labelOf = (field: string) => `${JSON.stringify(field)}:`;

/** The record comes from `_scd.rejects`, and this map has already changed it. */
const isReplayed = ({ sent }: RecordView) => sent.mappedBy !== undefined;

interface ComputedField {
  name: string;
  label: string;
  expression: Expression;
  asText: boolean;
}

export class RecordMapper {
  /** The record's `time_extracted`, then the record. It is used again for each. */
  readonly #out = new CopyBuffer();
  #recordStart = 0;
  #keptEnd = 0;
  readonly #copier: FieldCopier;
  readonly #filter: Expression | undefined;
  readonly #computed: ComputedField[];
  /** The fields that the computed ones are made from, and that are not stored themselves. */
  readonly #hidden: string[];
  readonly #deleteMarks: string[];

  /** `signature` is all that the result depends on, beside the record. `id` marks its rejects. */
  constructor(
    private readonly rule: Rule,
    private readonly mapped: MappedSchema,
    { filter, computed }: Expressions,
    private readonly signature: string,
    private readonly id: string,
    private readonly computes: RecordTransform['computes'],
  ) {
    const isKept = (field: string) => mapped.isKept(field) && !computed.has(field);
    const read = [...new Set([...computed.values()].flatMap(({ reads }) => [...reads]))];
    this.#filter = filter;
    this.#computed = [...computed].map(([name, expression]) => ({
      name,
      label: labelOf(name),
      expression,
      asText: mapped.untyped.has(name),
    }));
    this.#hidden = read.filter((field) => !isKept(field));
    this.#deleteMarks = DELETE_MARKS.filter((mark) => mapped.declared.has(mark));
    this.#copier = new FieldCopier(isKept, [...read, ...(filter?.reads ?? []), ...this.#deleteMarks]);
  }

  /**
   * As a rule there is one transform, and the fingerprint is that of the mapped record. Where it tells no more, the
   * fingerprint is taken halfway, so that no hash is computed for a record that has not changed.
   */
  transformsFor(declaration: Declaration): RecordTransform[] {
    const { signature, computes } = this;
    const isHalved = this.#canSkipHalfway(declaration);
    const begin = (record: RecordView): Dropped | undefined => {
      if (isReplayed(record)) return undefined;
      record.mappedBy = this.id;
      this.#copyKept(record);
      if (this.#filter && !this.#passes(this.#filter, record)) return 'filtered';
      if (isHalved) this.#addHidden(record);
      else this.#addComputed(record);
      return undefined;
    };
    const finish = (record: RecordView): undefined => {
      if (!isReplayed(record)) this.#addComputed(record);
    };
    const hides = (field: string) => this.#hides(field);
    const first = { signature, seesEveryRecord: true, hides, computes, apply: begin };
    return isHalved ? [first, { signature, seesEveryRecord: false, apply: finish }] : [first];
  }

  #hides(field: string): boolean {
    const computed = this.#computed.find(({ name }) => name === field);
    return computed ? computed.expression.hashes.has(field) : !this.mapped.isKept(field);
  }

  /** A guess at a hidden field can be tested against such a fingerprint, so only a field whose hash is stored may be in it. */
  #canSkipHalfway({ key, fields }: Declaration): boolean {
    const computed = this.#computed;
    const isHashed = (field: string) => computed.some(({ expression }) => expression.hashes.has(field));
    const computesKey = fields.some(
      ({ column, path }) => key.includes(column) && computed.some(({ name }) => name === path[0]),
    );
    return (
      key.length > 0 &&
      !computesKey &&
      computed.length > 0 &&
      computed.every(({ expression }) => expression.isRepeatable) &&
      this.#hidden.every(isHashed)
    );
  }

  #copyKept({ sent }: RecordView): void {
    const out = this.#out;
    out.length = 0;
    // With its quotes.
    if (sent.extractedEnd > 0) out.append(sent.bytes, sent.extractedStart - 1, sent.extractedEnd + 1);
    this.#recordStart = out.length;
    appendByte(out, OPEN_BRACE);
    this.#copier.copy(sent, out);
    this.#keptEnd = out.length;
  }

  #passes(filter: Expression, record: RecordView): boolean {
    const fields = this.#copier.fieldsOf(record.sent);
    try {
      return isTruthy(filter.evaluate(fields));
    } catch (error) {
      // A delete record may have only its key, and its row may be stored.
      if (this.#isOmitted(error) && this.#deleteMarks.some((mark) => isTruthy(fields.get(mark)))) return true;
      throw this.#explain(error, '__filter__', record);
    }
  }

  /** This record is only fingerprinted and read as far as its key, so the hidden values need no names. */
  #addHidden(record: RecordView): void {
    const out = this.#out;
    const fields = this.#copier.fieldsOf(record.sent);
    this.#close();
    for (const name of this.#hidden) {
      fields.copy(name, out);
      appendByte(out, COMMA);
    }
    this.#rewrite(record);
  }

  #addComputed(record: RecordView): void {
    const out = this.#out;
    const fields = this.#copier.fieldsOf(record.sent);
    out.length = this.#keptEnd;
    // `#addHidden` may have closed the record there.
    if (out.bytes[out.length - 1] === CLOSE_BRACE) out.bytes[out.length - 1] = COMMA;
    for (const { name, label, expression, asText } of this.#computed) {
      let json: string;
      try {
        json = toJson(expression.evaluate(fields));
      } catch (error) {
        if (this.#isOmitted(error)) continue;
        throw this.#explain(error, name, record);
      }
      const isQuoted = asText && json !== 'null' && !json.startsWith('"');
      out.appendText(`${label}${isQuoted ? JSON.stringify(json) : json},`);
    }
    this.#close();
    this.#rewrite(record);
  }

  #close(): void {
    const out = this.#out;
    if (out.bytes[out.length - 1] === COMMA) out.length--;
    appendByte(out, CLOSE_BRACE);
  }

  #rewrite(record: RecordView): void {
    const out = this.#out;
    const end = out.length;
    appendByte(out, NEWLINE);
    const start = this.#recordStart;
    const { type, stream, activateVersion } = record.sent;
    const [extractedStart, extractedEnd] = start > 0 ? [1, start - 1] : [0, 0];
    record.rewrite({
      type,
      stream,
      bytes: out.bytes,
      start,
      end,
      checked: true,
      activateVersion,
      extractedStart,
      extractedEnd,
    });
  }

  /** A log-based tap omits fields that did not change. What is computed from one is omitted too, and so keeps its value. */
  #isOmitted(error: unknown): boolean {
    return this.#deleteMarks.length > 0 && error instanceof AbsentField && this.mapped.declared.has(error.field);
  }

  #explain(error: unknown, member: string, { sent, lines }: RecordView): unknown {
    if (!(error instanceof EvaluationError)) return error;
    const remedy =
      error instanceof AbsentField
        ? `Check the name. For a field that may be absent, write record.get('${error.field}').`
        : 'Make the expression fit every record, as in md5(email) if email else None.';
    const problem = `stream_maps.${this.rule.name}.${member} fails, because ${error.message}`;
    return new InputError({ stream: sent.stream, file: lines.file, line: lines.number }, problem, remedy);
  }
}
