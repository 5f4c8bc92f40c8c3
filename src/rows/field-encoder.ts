import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { Kind, QUOTE } from '../json/scan.js';
import { approximateValue } from '../json/text.js';
import { type Encode, Misfit } from '../codecs/codec.js';
import { codecFor } from '../codecs/index.js';
import { isWholeNumber } from '../codecs/numbers.js';
import type { QuickEncoder } from '../codecs/quick-encoders.js';
import type { Field } from '../schema/declaration.js';
import { InvalidRecord } from './invalid-record.js';
import { ANY_KIND } from '../schema/json-schema.js';
import type { RecordValues } from './record-values.js';
import type { Column } from '../tables/table.js';
import { TIME, isDateOrTimestamp, isInteger, parseType, widerType } from '../codecs/types.js';
import { isBlank, isBlankTime } from './blank-values.js';

const FIX_OR_LOOSEN = 'Fix the record or its SCHEMA, or set validate_records to false.';
const KIND_NAMES = new Map<number, string>([
  [Kind.Null, 'null'],
  [Kind.Boolean, 'a boolean'],
  [Kind.Number, 'a number'],
  [Kind.String, 'a string'],
  [Kind.Object, 'an object'],
  [Kind.Array, 'an array'],
]);

/** Digits that could be a date, but in a field that may hold any string are as likely a code: 20240310, 2024.3.1. */
const CODE_OR_DATE = /^"(?!\d{4,5}-\d\d-\d\d")[\d./W-]+"$/;

type ValueTest = (values: RecordValues, index: number) => boolean;

const holdsString: ValueTest = ({ bytes, starts, ends }, index) => {
  for (let at = starts[index]!; at < ends[index]!; at++) if (bytes[at] === QUOTE) return true;
  return false;
};

const holdsOtherThanBooleans: ValueTest = (values, index) =>
  holdsString(values, index) || /\d/.test(values.bytes.toString('latin1', values.starts[index], values.ends[index]));

const couldBeCode: ValueTest = ({ bytes, starts, ends }, index) =>
  ends[index]! - starts[index]! <= '"12024-03-10"'.length &&
  CODE_OR_DATE.test(bytes.toString('latin1', starts[index], ends[index]));

/** For a column that is narrower than its SCHEMA: the values that it would take for others, as "007" for 7. */
function misreadingTest(type: string, widensTo: string | undefined): ValueTest | undefined {
  if (!/^(text|jsonb)/.test(widensTo ?? '')) return undefined;
  if (type.startsWith('boolean')) return holdsOtherThanBooleans;
  if (isDateOrTimestamp(type)) return couldBeCode;
  return /int|numeric/.test(type) ? holdsString : undefined;
}

/** The strings that stand for NULL in a column that cannot hold them. */
function blanknessTest(type: string, field: Field | undefined): ValueTest | undefined {
  const { base, array } = parseType(type);
  if (isDateOrTimestamp(type) || (base === TIME && !array)) return isBlankTime;
  const isNumber = !array && (isInteger(base) || ['numeric', 'real', 'double precision'].includes(base));
  return isNumber && field && field.kinds & Kind.String ? isBlank : undefined;
}

/** Checks one value of a record against its SCHEMA, and writes it for its column. */
export class FieldEncoder {
  readonly required: boolean;
  /** The type that the column must widen to for the last value written, if it must. */
  needs: string | undefined;
  /** Set if every value that the codec's quick encoder takes is valid for this field. */
  readonly quickEncoder: QuickEncoder | undefined;
  /** Null is valid, with no more to check. */
  readonly takesNull: boolean;
  readonly #encode: Encode;
  readonly #kinds: number;
  readonly #checksWholeness: boolean;
  readonly #check: Field['check'];
  readonly #widensTo: string | undefined;
  readonly #wouldMisread: ValueTest | undefined;
  readonly #meansNull: ValueTest | undefined;

  /** There is no `field` for a column that has left the SCHEMA. A `pinned` column never widens for a value. */
  constructor(
    readonly index: number,
    readonly column: Column,
    readonly field: Field | undefined,
    validate: boolean,
    readonly pinned: boolean,
  ) {
    this.required = field?.required ?? false;
    this.#encode = column.codec.encode;
    this.#kinds = validate && field ? field.kinds : ANY_KIND;
    this.#checksWholeness = validate && field !== undefined && field.integersOnly && !isInteger(column.type);
    this.#check = field?.check;
    this.#widensTo = field && !pinned ? widerType(column.type, field.fallbackType ?? field.type) : undefined;
    this.#wouldMisread = misreadingTest(column.type, this.#widensTo);
    // A column of numbers that widens for any string does so for a blank one too.
    this.#meansNull = this.#wouldMisread === holdsString ? undefined : blanknessTest(column.type, field);
    const needsNoCheck = (kind: number) => (kind & this.#kinds) !== 0 && !this.#check;
    const [kind = 0, quickEncoder] = column.codec.quickEncoder ?? [];
    this.quickEncoder =
      needsNoCheck(kind) && !(this.#checksWholeness && kind === Kind.Number) ? quickEncoder : undefined;
    this.takesNull = needsNoCheck(Kind.Null);
  }

  validate(values: RecordValues, kind: number): void {
    const { index } = this;
    if ((kind & this.#kinds) === 0) {
      throw this.invalid(`the value is ${KIND_NAMES.get(kind)!}, which its SCHEMA does not allow`, FIX_OR_LOOSEN);
    }
    if (this.#checksWholeness && kind === Kind.Number) {
      const whole = this.#orInvalid(() => isWholeNumber(values.bytes, values.starts[index]!, values.ends[index]!));
      if (!whole) throw this.invalid('the number is not an integer, as its SCHEMA says it is', FIX_OR_LOOSEN);
    }
    const problem = this.#check?.(approximateValue(values.bytes, values.starts[index], values.ends[index]));
    if (problem) throw this.invalid(problem, FIX_OR_LOOSEN);
  }

  /** Writes a value other than null. False if only a wider column could hold it; `needs` then says which. */
  write(values: RecordValues, out: CopyBuffer): boolean {
    if (this.#meansNull?.(values, this.index)) {
      values.noteNulled(this.field?.name ?? this.column.name);
      out.nullField();
      return true;
    }
    const start = out.length;
    let misfit: Misfit | undefined;
    try {
      if (!this.#wouldMisread?.(values, this.index)) {
        values.write(this.index, this.#encode, out);
        return true;
      }
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      misfit = error;
    }
    out.length = start;
    const wider = this.pinned ? undefined : this.#typeFor(misfit);
    if (!wider) throw this.#misfit(misfit!);
    this.#orInvalid(() => {
      // A wider column that is still too narrow is widened again, when the record is next tried.
      values.write(this.index, codecFor(wider.replace(/^(integer|bigint)/, 'numeric')).encode, out);
    });
    this.needs = wider;
    return false;
  }

  invalid(problem: string, remedy: string): InvalidRecord {
    return new InvalidRecord(this.field?.name ?? this.column.name, problem, remedy);
  }

  #typeFor(misfit: Misfit | undefined): string | undefined {
    if (misfit?.needs) return misfit.needs + (parseType(this.column.type).array ? '[]' : '');
    // A wider integer type only helps a value that is too big, and this one is not.
    return this.#widensTo && isInteger(this.#widensTo.replace('[]', '')) ? undefined : this.#widensTo;
  }

  #orInvalid<T>(attempt: () => T): T {
    try {
      return attempt();
    } catch (error) {
      throw error instanceof Misfit ? this.#misfit(error) : error;
    }
  }

  #misfit({ problem }: Misfit): InvalidRecord {
    return this.invalid(
      `${problem} (the column is ${this.column.type})`,
      'Fix the record, or load the field as text with column_types.',
    );
  }
}
