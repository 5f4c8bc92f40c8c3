import type { RunStates } from '../refresh/proof/run-states.js';
import { BatchFiles } from '../singer/batch-files.js';
import { Kind, isBadJson, kindAt, skipValue } from '../json/scan.js';
import { Lines } from '../singer/lines.js';
import type { BatchMessage, Message, RecordMessage, SchemaMessage, StateMessage } from '../singer/messages.js';
import { MessageParser, bareRecord } from '../singer/parser.js';
import { NeedsWidening } from '../rows/row-encoder.js';
import type { Committer } from './committer.js';
import type { RunContext } from './context.js';
import type { Route, Routes } from './routes.js';
import { orThrow } from './groups/in-groups.js';
import type { Judging } from './judging.js';
import type { StreamLoad } from './stream-load.js';
import { StreamOpener, noSchema } from './stream-opener.js';
import type { TablesAhead } from './groups/tables-ahead.js';

const MAX_TYPE_WARNINGS = 20;

/** Saved by a runner, one of these would wipe the bookmarks that it has. */
const EMPTY_STATE = /^(null|\{\s*\}|\[\s*\]|"")$/;

/** Undefined when there is nothing to wait for, which spares nearly every record a turn of the event loop. */
type Pause = Promise<void> | undefined;

/** Whether a record is where it was guessed to be. */
function isOneObject({ bytes, start, end }: RecordMessage): boolean {
  try {
    return kindAt(bytes, start) === Kind.Object && skipValue(bytes, start, -1) === end;
  } catch (error) {
    if (isBadJson(error)) return false;
    throw error;
  }
}

/** Does `step` for each route in turn, and waits only where one asks to. */
function inTurn(routes: Route[], step: (route: Route) => Pause): Pause {
  for (const [index, route] of routes.entries()) {
    const pause = step(route);
    if (pause) return pause.then(() => inTurn(routes.slice(index + 1), step));
  }
  return undefined;
}

/** Takes each message of a run where it belongs. */
export class Router {
  readonly streams = new Map<string, StreamLoad>();
  readonly #lines = new Lines();
  readonly #parser = new MessageParser(this.#lines);
  readonly #batchFiles: BatchFiles;
  readonly #opener: StreamOpener;
  /** Streams that sent an ACTIVATE_VERSION since the last STATE. */
  readonly #activated = new Set<string>();
  readonly #unknownTypes = new Set<string>();

  constructor(
    readonly context: RunContext,
    readonly committer: Committer,
    private readonly routes: Routes,
    private readonly states: RunStates,
    private readonly judging: Judging,
    tablesAhead: TablesAhead,
    private readonly stop: AbortSignal,
  ) {
    this.#batchFiles = new BatchFiles(stop);
    this.#opener = new StreamOpener(this.streams, this.#lines, {
      context,
      committer,
      routes,
      states,
      judging,
      tablesAhead,
    });
  }

  /** With no chunk, the input has ended. */
  read(chunk: Buffer | undefined): Promise<void> {
    return this.#eachLine(this.#lines, chunk, () => this.#route(this.#parser.parse()));
  }

  /** Judges the streams that no STATE has closed, and commits the rest. */
  async finish(tapSucceeded: boolean): Promise<void> {
    const end = { tapSucceeded, inputGoesOn: false };
    await this.committer.commitThen(() => orThrow(this.judging.judge([...this.streams.values()], end)));
  }

  async #eachLine(lines: Lines, chunk: Buffer | undefined, handle: () => Pause): Promise<void> {
    this.committer.noteInput();
    if (chunk) lines.push(chunk);
    else lines.finish();
    while (lines.next()) {
      const pause = handle();
      if (!pause) continue;
      await pause;
      this.stop.throwIfAborted();
      this.committer.noteInput();
    }
  }

  #route(message: Message): Pause {
    const { waiting } = this.judging;
    if (waiting.size > 0 && 'stream' in message && waiting.has(message.stream)) {
      return this.committer.commitThen().then(() => this.#route(message));
    }
    switch (message.type) {
      case 'RECORD':
        return this.#record(message, this.#lines);
      case 'STATE':
        return this.#state(message);
      case 'SCHEMA':
        return this.#schema(message);
      case 'BATCH':
        return this.#batch(message);
      case 'ACTIVATE_VERSION':
        for (const route of this.routes.from(message.stream)) {
          this.#opener.watchOf(route).noteActivateVersion(message.activateVersion);
          this.#activated.add(route.name);
        }
        return undefined;
      case 'OTHER':
        if (this.#unknownTypes.size < MAX_TYPE_WARNINGS && !this.#unknownTypes.has(message.name)) {
          this.#unknownTypes.add(message.name);
          this.context.log.warn(
            { line: this.#lines.number },
            `Skipping messages of the unknown type ${message.name.slice(0, 40)}.`,
          );
        }
        return undefined;
    }
  }

  #record(record: RecordMessage, lines: Lines): Pause {
    const routes = this.routes.from(record.stream);
    if (record.mappedBy !== undefined) return this.#load(this.#routeOfReplayed(routes, record), record, lines);
    return routes.length === 1 ? this.#load(routes[0]!, record, lines) : this.#loadEach(routes, record, lines);
  }

  /** A record that a map has already changed goes only where that map sent it. Another map may hide more of it. */
  #routeOfReplayed(routes: Route[], { stream, mappedBy }: RecordMessage): Route {
    if (routes.some(({ mapping }) => !mapping)) throw noSchema(this.#lines, stream);
    const route = routes.find(({ mapping }) => mapping!.id === mappedBy);
    if (route) return route;
    throw this.#lines.error(
      'the record was changed by a stream map that the settings no longer have',
      'Replay it with the stream_maps and stream_map_config that rejected it, or have the tap send it again.',
      stream,
    );
  }

  /** For a stream that is copied or dropped. A wrong guess must be found before any copy has the record. */
  #loadEach(routes: Route[], record: RecordMessage, lines: Lines): Pause {
    if (!record.checked && !isOneObject(record)) return this.#route(this.#parser.parseInFull());
    if (routes.length === 0) this.states.noteRecord();
    return inTurn(routes, (route) => this.#load(route, record, lines));
  }

  #load(route: Route, record: RecordMessage, lines: Lines): Pause {
    const { committer } = this;
    const opener = this.#opener;
    const { stream } = route;
    // With no stream, another of the tap's streams has fed the same table since this one's SCHEMA.
    if (!stream) return this.#loadAfter(opener.open(route), route, record, lines);
    if (stream.isReleased || stream.isEndedBy(record.activateVersion)) {
      return this.#loadAfter(opener.openAfterRefresh(route, record.activateVersion), route, record, lines);
    }
    const { intake } = stream;
    const before = intake.pending.bytes;
    let wasSkipped: boolean;
    try {
      wasSkipped = intake.add(record, lines);
    } catch (error) {
      if (error instanceof NeedsWidening)
        return this.#loadAfter(opener.widen(stream, error.types), route, record, lines);
      if (!record.checked && isBadJson(error)) return this.#route(this.#parser.parseInFull());
      throw error;
    }
    committer.noteRecord(stream, intake.pending.bytes - before);
    if (stream.countRecord(record.end - record.start)) return this.#loadFingerprints(stream);
    if (wasSkipped && lines === this.#lines) this.#skipFollowing(route.source, stream);
    return this.#commitIfDue(stream);
  }

  async #loadAfter(opening: Pause, route: Route, record: RecordMessage, lines: Lines): Promise<void> {
    await opening;
    await this.#load(route, record, lines);
  }

  #skipFollowing(source: string, stream: StreamLoad): void {
    if (this.routes.from(source).length > 1) return;
    const { pending } = stream.intake;
    const before = pending.bytes;
    stream.intake.skipFollowing(this.#parser);
    this.committer.noteRecord(stream, pending.bytes - before);
  }

  #commitIfDue({ intake }: StreamLoad): Pause {
    const { fingerprints, settings } = this.context;
    const isDue =
      this.committer.isDue(fingerprints.leaveLittleMemory) ||
      intake.pending.batch.rows.length >= settings.batchSizeRows;
    return isDue ? this.committer.commit() : undefined;
  }

  async #loadFingerprints(stream: StreamLoad): Promise<void> {
    await this.committer.run(() => stream.loadFingerprints());
    await this.#commitIfDue(stream);
  }

  #state({ value }: StateMessage): Pause {
    this.states.noteState(value);
    if (this.#activated.size > 0) return this.#closeStreams(value);
    this.#passOn(value);
    return undefined;
  }

  async #closeStreams(state: string): Promise<void> {
    const closed = [...this.#activated]
      .flatMap((name) => this.streams.get(name) ?? [])
      .filter(({ refresh }) => refresh.extract.isClosed);
    this.#activated.clear();
    const { committer, judging } = this;
    if (closed.length === 0) {
      this.#passOn(state);
    } else if (closed.every((stream) => stream.canShare)) {
      committer.noteCheckpoint();
      for (const stream of closed) judging.postpone(stream);
      this.#passOn(state);
      committer.noteCheckpoint(closed);
    } else {
      await committer.commitThen(() => orThrow(judging.close(closed)));
      committer.withholdsState ||= judging.lostDeletes(closed);
      this.#passOn(state);
    }
  }

  #passOn(state: string): void {
    if (!EMPTY_STATE.test(state)) this.committer.noteState(state);
  }

  #schema(message: SchemaMessage): Pause {
    this.states.streams.add(message.stream);
    return inTurn(this.routes.from(message.stream), (route) => {
      this.#opener.watchOf(route).noteSchema();
      route.noteSchema(message);
      return this.#opener.open(route);
    });
  }

  async #batch({ stream, manifest, ...encoding }: BatchMessage): Promise<void> {
    const routes = this.routes.from(stream);
    if (routes.length === 0) return;
    if (!routes[0]!.mapping) throw noSchema(this.#lines, stream);
    for (const file of manifest) {
      const lines = new Lines(file);
      const handle = () => this.#record(bareRecord(lines, stream), lines);
      for await (const chunk of this.#batchFiles.read(file, encoding, { stream, line: this.#lines.number })) {
        this.stop.throwIfAborted();
        await this.#eachLine(lines, chunk, handle);
      }
      await this.#eachLine(lines, undefined, handle);
    }
  }
}
