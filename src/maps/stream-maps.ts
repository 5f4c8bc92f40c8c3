// Says what becomes of each of the tap's streams under `stream_maps`.
import type { Log } from '../common/log.js';
import type { StreamMapSettings } from '../config/types.js';
import type { Value } from '../expressions/values.js';
import { declaresNoField } from '../schema/declaration.js';
import { compileAlias, compileRule, configValue, isComputedAlias } from './expressions.js';
import { formulasOf, formulaDigest } from './formulas.js';
import { mapSchema } from './mapped-schema.js';
import { type Output, unmapped } from './output.js';
import { RecordMapper } from './record-mapper.js';
import { type Rule, isGlob, matches, readRules } from './rules.js';

/** The name of a rule's output, if that is the same for each stream that it reads. */
function fixedName({ name, source, alias, isCopy }: Rule): string | undefined {
  if (alias !== undefined)
    return alias.includes('__stream_name__') ? undefined : isComputedAlias(alias) ? alias.replace(/['"]/g, '') : alias;
  return isGlob(source) && (!isCopy || name === source) ? undefined : name;
}

const outputName = (rule: Rule, source: string) =>
  rule.alias === undefined ? (fixedName(rule) ?? source) : compileAlias(rule, rule.alias, source)();

export class StreamMaps {
  readonly #rules: Rule[];
  readonly #keepsOtherStreams: boolean;
  readonly #config: Value;
  readonly #warned = new Set<string>();

  /** Throws UsageError unless every map can be computed. */
  constructor(
    private readonly settings: StreamMapSettings,
    private readonly log: Log,
  ) {
    ({ rules: this.#rules, keepsOtherStreams: this.#keepsOtherStreams } = readRules(settings.maps));
    this.#config = configValue(settings.config);
    for (const rule of this.#rules) {
      compileRule(rule, this.#config, '', '');
      compileAlias(rule, rule.alias ?? '', '');
    }
  }

  /** As in the SDK, the last map that matches a stream is its only one, and copies are made from the unmapped stream. */
  #rulesFor(source: string): { own: Rule[]; applied: Rule[] } {
    const matching = this.#rules.filter((rule) => matches(rule, source));
    const own = matching.filter(({ isCopy }) => !isCopy);
    const applied = [...own.slice(-1), ...matching.filter(({ isCopy }) => isCopy)];
    return { own, applied: applied.filter(({ dropsStream }) => !dropsStream) };
  }

  /** The maps that may write a stream, for a command that does not know the tap's streams. */
  rulesInto(name: string): Rule[] {
    const sources = [name, ...this.#rules.map(({ source }) => source)];
    const known = sources.flatMap((source) =>
      this.#rulesFor(source).applied.filter((rule) => outputName(rule, source) === name),
    );
    const renaming = this.#rules.filter(({ source, alias }) => isGlob(source) && alias?.includes('__stream_name__'));
    return [...new Set([...known, ...renaming])];
  }

  outputsOf(source: string): Output[] {
    const { own, applied } = this.#rulesFor(source);
    const outputs = applied.map((rule) => this.#output(rule, source));
    if (own.length > 0) this.#warnOfOverridden(source, own);
    else if (this.#keepsOtherStreams) {
      this.#warnOfNearMiss(source);
      outputs.unshift(unmapped(source));
    }
    // A copy that has its source's name takes its place.
    return [...new Map(outputs.map((output) => [output.name, output])).values()];
  }

  #output(rule: Rule, source: string): Output {
    const name = outputName(rule, source);
    const expressions = compileRule(rule, this.#config, source, name);
    const definition = this.settings.maps[rule.name];
    const usesSource = JSON.stringify(definition).includes('__original_stream_name__');
    const signature = JSON.stringify([definition, this.settings.config, name, usesSource && source]);
    const id = formulaDigest(signature);
    const computes = { source, fields: formulasOf(rule, this.settings.config, source) };
    const writers = this.#rules.filter((other) => fixedName(other) === name && !other.dropsStream);
    let schemaless = false;
    return {
      name,
      isShared: writers.some((other) => other !== rule || (isGlob(other.source) && other.source !== source)),
      map: (message) => {
        schemaless ||= declaresNoField(message.schema);
        const mapped = mapSchema(rule, message, schemaless);
        if (!isGlob(rule.source) && mapped.declaresAll) this.#warnOfUnknownDrops(rule, source, mapped.declared);
        const schema = { ...message, stream: name, schema: mapped.schema, keyProperties: mapped.key, schemaless };
        const changesRecords = mapped.schema !== message.schema || expressions.filter !== undefined;
        if (!changesRecords) return unmapped(name).map(schema);
        const mapper = new RecordMapper(rule, mapped, expressions, signature, id, computes);
        return { schema, signature, id, transformsFor: (declaration) => mapper.transformsFor(declaration) };
      },
    };
  }

  // Each of these follows the SDK, and can leave a field stored that the user meant to hide.

  #warnOfOverridden(stream: string, own: Rule[]): void {
    const last = own.at(-1)!;
    for (const { name, dropped, computed } of last.dropsStream || !last.keepsOtherFields ? [] : own.slice(0, -1)) {
      const field = [...dropped, ...computed.keys()].find(
        (field) => !last.dropped.includes(field) && !last.computed.has(field),
      );
      if (field === undefined) continue;
      this.#warn(
        stream,
        `Only the last map that matches stream ${stream} applies, which is ${last.name}. Repeat there what ${name} does to ${field}, if it should.`,
      );
    }
  }

  #warnOfNearMiss(stream: string): void {
    const likelyNames = [stream, stream.split(/[-.]/).at(-1)!].map((name) => name.toLowerCase());
    const rule = this.#rules.find(({ source, isCopy }) => !isCopy && likelyNames.includes(source.toLowerCase()));
    if (rule)
      this.#warn(
        stream,
        `Stream ${stream} is loaded with no map. For stream_maps.${rule.name} to apply, give it the stream's exact name.`,
      );
  }

  #warnOfUnknownDrops({ name, dropped }: Rule, stream: string, declared: ReadonlySet<string>): void {
    for (const field of dropped.filter((field) => !declared.has(field))) {
      this.#warn(
        stream,
        `stream_maps.${name} drops ${field}, which stream ${stream} does not declare. Check the name: a map sees only top-level fields, before flattening.`,
      );
    }
  }

  #warn(stream: string, message: string): void {
    if (!this.#warned.has(message)) this.log.warn({ stream, setting: 'stream_maps' }, message);
    this.#warned.add(message);
  }
}
