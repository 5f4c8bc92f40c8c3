import type { RunStates } from '../refresh/proof/run-states.js';
import { StreamWatch } from '../refresh/proof/stream-watch.js';
import type { Lines } from '../singer/lines.js';
import type { Committer } from './committer.js';
import type { RunContext } from './context.js';
import { type DeclaredStream, declareStream } from './declare-stream.js';
import { orThrow } from './groups/in-groups.js';
import type { TablesAhead } from './groups/tables-ahead.js';
import { type Judging, MIDWAY } from './judging.js';
import type { OpenRequest } from './open-table.js';
import type { Route, Routes } from './routes.js';
import { StreamLoad } from './stream-load.js';

interface LoadParts {
  context: RunContext;
  committer: Committer;
  routes: Routes;
  states: RunStates;
  judging: Judging;
  tablesAhead: TablesAhead;
}

export const noSchema = (lines: Lines, stream: string) =>
  lines.error('records came before the SCHEMA of their stream', 'The tap must send a SCHEMA first.', stream);

/** Opens each stream's table, and opens it again when the stream needs that. What came before is committed first. */
export class StreamOpener {
  readonly #watches = new Map<string, StreamWatch>();

  /** It adds to `streams`. */
  constructor(
    private readonly streams: Map<string, StreamLoad>,
    private readonly lines: Lines,
    private readonly parts: LoadParts,
  ) {}

  /** A renamed stream's bookmark is under the name that the tap knows. */
  watchOf({ name, source }: Route): StreamWatch {
    if (!this.#watches.has(name)) this.#watches.set(name, new StreamWatch(source, this.parts.states));
    return this.#watches.get(name)!;
  }

  /** Brings a stream's table in line with the route's latest SCHEMA. Undefined if it already is. */
  open(route: Route): Promise<void> | undefined {
    const { name, mapping } = route;
    const { context, committer, routes } = this.parts;
    if (!mapping) throw noSchema(this.lines, route.source);
    const stream = (route.stream = this.streams.get(name));
    if (routes.putInForce(route)) return undefined;
    const previous = stream && { declaration: stream.intake.open.declaration, settings: stream.settings };
    let declared: DeclaredStream;
    try {
      const request = { message: mapping.schema, settings: route.settings, line: this.lines.number };
      declared = declareStream(request, previous, context.log);
    } catch (error) {
      throw context.loadLog.blame(name, error);
    }
    const { declaration, settings } = declared;
    const transforms = mapping.transformsFor(declaration);
    if (!stream) return this.#openFirst(route, { declaration, settings, transforms });
    return committer.commitThen(async () => {
      stream.transforms = transforms;
      if (!stream.isReleased) await stream.reopen(declaration);
      else this.streams.set(name, (route.stream = await stream.openAfresh(this.watchOf(route), declaration)));
    });
  }

  /** For a record that comes after the stream's refresh was closed, or that begins its next one. */
  async openAfterRefresh(route: Route, activateVersion: string | undefined): Promise<void> {
    const { committer, judging } = this.parts;
    const stream = route.stream!;
    await committer.commitThen();
    if (stream.isEndedBy(activateVersion)) {
      await committer.run(() => orThrow(judging.judge([stream], MIDWAY)));
      this.#watches.set(route.name, this.watchOf(route).next(activateVersion!));
    }
    await committer.run(async () => {
      this.streams.set(route.name, (route.stream = await stream.openAfresh(this.watchOf(route))));
    });
  }

  /** For a record that needs its columns to have these types. */
  widen(stream: StreamLoad, types: ReadonlyMap<string, string>): Promise<void> {
    const { committer } = this.parts;
    committer.noteRecord(stream, 0);
    return committer.commitThen(() => stream.reopen(stream.intake.open.declaration, types));
  }

  async #openFirst(route: Route, request: OpenRequest): Promise<void> {
    const { context, committer, tablesAhead } = this.parts;
    const group = await tablesAhead.findGroup(request, this.lines);
    if (group.length > 0) {
      await committer.run(() => tablesAhead.open(group));
      // The last group is written while this one is read.
      await committer.commit();
    }
    const open = tablesAhead.take(request.declaration);
    if (open) {
      committer.noteCheckpoint();
      route.stream = StreamLoad.of(context, open, request, this.watchOf(route));
    } else {
      // Opening a table can wait for its writer, or fail, and neither may hold up what came before.
      await committer.commitThen(async () => {
        route.stream = await StreamLoad.open(context, request, this.watchOf(route));
      });
    }
    this.streams.set(route.name, route.stream!);
    tablesAhead.noteOpened(route.stream!.intake.open.table);
    context.streamCount++;
  }
}
