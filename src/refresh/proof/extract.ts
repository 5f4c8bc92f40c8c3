import type { GuardTerms } from '../../bookkeeping/holds.js';
import type { RefreshMemory } from '../../bookkeeping/refresh-memory.js';
import type { Codec } from '../../codecs/index.js';
import type { StreamSettings } from '../../config/types.js';
import type { Declaration } from '../../schema/declaration.js';
import { KeyWatch } from './key-watch.js';
import { VERSIONS_KEPT, afterApplying, rememberedKeys, withoutKeys } from './memory.js';
import type { Outcome } from './outcome.js';
import { type Position, keyedHash, positionIn, withPositionReached } from './positions.js';
import type { State } from './state.js';
import { MAX_SHAPES, type StreamWatch, isFromSdk, isPartitioned } from './stream-watch.js';
import { type Evidence, type SignsOfWhole, hasSignOfWhole, wasItWhole } from './verdict.js';

export const deletesMissingRows = ({ loadMethod }: StreamSettings) =>
  loadMethod !== 'upsert' && loadMethod !== 'append-only';

/** How an extract came to its end. */
export interface ExtractEnd {
  interrupted: boolean;
  /** The tap exited 0 under `run`. */
  tapSucceeded: boolean;
  /** The input goes on, so its latest STATE is not its last. */
  inputGoesOn: boolean;
}

/** The table as the extract found it. */
export interface TableAtStart {
  memory: RefreshMemory;
  empty: boolean;
}

/** Taps checkpoint after a round number of records. */
const isRound = (records: number, unit = 10) => records > 0 && records % unit === 0;

/** What a tap sends for one stream: it gathers the evidence for the verdict, and what to remember for the next. */
export class Extract {
  readonly keys: KeyWatch;
  /** Set when a record's row cannot be told from a missing one. */
  hasUnknownRows = false;
  #before: RefreshMemory;
  #startPosition: Position | undefined;
  readonly #isKeyless: boolean;

  constructor(
    readonly watch: StreamWatch,
    readonly settings: StreamSettings,
    /** Of the latest SCHEMA. */
    public declared: Pick<Declaration, 'logBased' | 'incremental'>,
    readonly start: TableAtStart,
    key: readonly Pick<Codec, 'valueType'>[],
  ) {
    this.#before = start.memory;
    this.#isKeyless = key.length === 0;
    this.keys = new KeyWatch(rememberedKeys(start.memory), key, watch.states);
  }

  /** The position that it began from. */
  get position(): Position {
    const { watch } = this;
    const position = this.#startPosition ?? positionIn(watch.startBookmarks, watch, this.start.memory);
    if (watch.records > 0) this.#startPosition = position;
    return position;
  }

  get isChild(): boolean {
    const { watch } = this;
    if (this.#before.isChild || watch.checkpoints.hadPartitions) return true;
    if (watch.wasOpenedAgain && this.position === 'none') return true;
    return [...watch.startBookmarks, watch.lastBookmark].some(isPartitioned);
  }

  /** Its last message is a closing ACTIVATE_VERSION. */
  get isClosed(): boolean {
    return this.watch.endsWithActivation && !this.isChild;
  }

  /** False once nothing that may still come could make it whole. Ask after its first record. */
  get canBeWhole(): boolean {
    const { position, settings, watch } = this;
    if (watch.isJudged || this.#isTurnedOff || position === 'named') return false;
    return position === 'none' || watch.openedItsVersion || (position === 'unsure' && settings.fullRefresh === true);
  }

  /** Whether it is whole by what has come so far, or will be if it closes its version or does as it last did. */
  get outlook(): 'whole' | 'likely' | 'partial' {
    if (!this.canBeWhole) return 'partial';
    const signs = this.#signsOfWhole();
    if (wasItWhole(signs) === 'whole') return 'whole';
    if (this.watch.recordVersion === undefined && !this.#before.wasWhole) return 'partial';
    const activation = this.watch.openedItsVersion ? 'opens-and-closes' : 'counts';
    const versionIsNew = signs.versionIsNew || this.mayBeReplay;
    return wasItWhole({ ...signs, closed: true, activation, versionIsNew }) === 'whole' ? 'likely' : 'partial';
  }

  /** It may be the last refresh once more, as when a saved extract is retried. With a key, that does no harm. */
  get mayBeReplay(): boolean {
    return this.#isKeyless && this.#before.wasWhole && !this.#signsOfWhole().versionIsNew;
  }

  /** It has a sign of being whole that needs no one's word, though something may outrank that. */
  get hasSignOfWhole(): boolean {
    return hasSignOfWhole(this.#signsOfWhole());
  }

  /** Only its position, which may be a mere start date, keeps it from being whole, and no one has been told so. */
  get needsHintToAsk(): boolean {
    const signs = this.#signsOfWhole();
    return !this.start.empty && !this.#before.toldHowToAsk && wasItWhole(signs) === 'position' && hasSignOfWhole(signs);
  }

  /** The refresh before it was cut short at the same key, so the source may really end there. */
  get stopsWhereItLastDid(): boolean {
    return this.#lastKey === this.start.memory.cutAt;
  }

  /** Only `overwrite` makes it whole, and it ends on a position that may be its own: its tap may echo no state. */
  get mayBeIncremental(): boolean {
    return this.#unclaimedHash !== undefined && !this.#isWholeWhereverItEnds;
  }

  /** Whether it lacks more of the `live` rows than one that `mayBeIncremental` is trusted to delete. */
  lacksTooMany(missing: number, live: number): boolean {
    const trusted = this.#before.unclaimedPosition?.isHarmless ? this.settings.maxDeleteRatio * live : 0;
    return this.mayBeIncremental && missing > trusted;
  }

  /** Whether it may yet prove partial, and a tap that was given this STATE might not send its records again. */
  mayResumeFrom(state: State): boolean {
    const { watch } = this;
    const { states, stream } = watch;
    if (this.#isWholeWhereverItEnds) return false;
    const position = positionIn([states.bookmarkIn(state, stream)], watch, this.#before);
    return position !== 'none' || state.unclaimedPosition(stream, states).length > 0;
  }

  evidence({ interrupted, tapSucceeded, inputGoesOn }: ExtractEnd): Evidence {
    const { watch, keys, settings } = this;
    const before = this.#before;
    const habits = this.learnt();
    const scoped = settings.refreshScope.length > 0;
    return {
      ...this.#signsOfWhole(),
      interrupted,
      tapSucceeded,
      unknownRows: this.hasUnknownRows,
      unnamedVersion: watch.hasUnnamedVersion,
      hasProgressMarks: watch.lastBookmark.hasProgressMarks,
      isSdk: habits.isSdk,
      closingState: !inputGoesOn && this.#endsWithClosingState(habits),
      missesOldEnd: !scoped && before.endKeys.length > 0 && !before.endKeys.some((key) => keys.carried(key)),
      requireConfirmation: settings.requireConfirmation,
      scoped,
      takenOver: before.takenOver,
      knowsHabits: before.knowsHabits,
      cameWithState: habits.cameWithState,
      keysRise: keys.rise && before.keysRose,
    };
  }

  /** `live`: the rows that were live before it. */
  guardTerms(live: number): GuardTerms {
    const { maxDeleteRatio, deleteGuardFloor, refreshScope, fullRefresh } = this.settings;
    // If the position is more than a start date after all, only the guard stands in the way.
    const floor = fullRefresh === true && this.position === 'unsure' && !this.#isSnapshot ? 0 : deleteGuardFloor;
    return { live, maxDeleteRatio, floor, scoped: refreshScope.length > 0 };
  }

  /** For a key that has widened, and so has other hashes. */
  forgetKeys(): void {
    this.#before = withoutKeys(this.#before, () => true);
    this.keys.startOver();
  }

  /** The memory with what the extract has shown so far, in case it goes no further. */
  learnt(): RefreshMemory {
    const { watch, keys, start } = this;
    const before = this.#before;
    const { states, activateVersion, startBookmarks, lastBookmark } = watch;
    const shapes = [...watch.checkpointShapes].map((shape) => keyedHash(before, shape));
    const memory: RefreshMemory = {
      ...before,
      isChild: this.isChild,
      isSdk: before.isSdk || watch.checkpoints.fromSdk || [...startBookmarks, lastBookmark].some(isFromSdk),
      cameWithState: before.cameWithState || states.count > 0 || states.given !== undefined,
      endsWithBookmark: before.endsWithBookmark || (lastBookmark.exists && !lastBookmark.isBorrowed),
      echoesPosition: this.#echoesPosition() ?? before.echoesPosition,
      checkpointShapes: [...new Set([...before.checkpointShapes, ...shapes])].slice(0, MAX_SHAPES + 1),
      mostRecords: Math.max(before.mostRecords, this.#recordsPassed),
      reachedPositions: withPositionReached(watch, before),
      versions: [...new Set([...before.versions, watch.activated ?? [], activateVersion ?? []].flat())].slice(
        -VERSIONS_KEPT,
      ),
    };
    const hash = this.#unclaimedHash;
    if (states.latest && hash !== before.unclaimedPosition?.hash) {
      memory.unclaimedPosition = hash === undefined ? null : { hash, isHarmless: false };
    }
    if (watch.isJudged) return memory;
    if (start.empty) memory.endKeys = keys.lastKeys;
    if (start.empty || !before.knowsHabits) memory.keysRose = keys.rise;
    const isKnown = before.unfinished.some((run) => run.activateVersion === activateVersion);
    if (activateVersion !== undefined && keys.firstKey !== undefined && !isKnown) {
      memory.unfinished = [...before.unfinished, { activateVersion, firstKey: keys.firstKey }].slice(-VERSIONS_KEPT);
    }
    return memory;
  }

  /** Ends the extract. From now on, `learnt` includes its outcome. */
  conclude(outcome: Outcome, end: ExtractEnd, run: number): void {
    this.#before = this.memoryAfter(outcome, end, run);
    this.watch.isJudged = true;
  }

  memoryAfter(outcome: Outcome, { interrupted }: ExtractEnd, run: number): RefreshMemory {
    const { watch, keys, settings } = this;
    const ending = {
      activateVersion: watch.activated ?? watch.activateVersion,
      endKeys: settings.refreshScope.length === 0 ? keys.lastKeys : [],
      keysRose: keys.rise,
      records: watch.records,
    };
    const memory = this.learnt();
    const wasWatchedToItsEnd = watch.records > 0 && !interrupted && !watch.hasUnnamedVersion;
    memory.knowsHabits ||= wasWatchedToItsEnd;
    memory.toldHowToAsk ||= this.needsHintToAsk;
    memory.cutAt = outcome.kind === 'held' && outcome.why === 'cut-short' ? this.#lastKey : null;
    if (wasWatchedToItsEnd) memory.wasWhole = outcome.kind !== 'partial';
    if (outcome.kind === 'held') memory.heldEnding = ending;
    const begunOn = this.#before.unclaimedPosition;
    if (begunOn && begunOn.hash === this.#unclaimedHash && this.mayBeIncremental && !this.start.empty) {
      const isHarmless = outcome.kind === 'applied' || (begunOn.isHarmless && outcome.kind !== 'partial');
      memory.unclaimedPosition = { ...begunOn, isHarmless };
    }
    return outcome.kind === 'applied' ? afterApplying(memory, ending, { runs: [run], proven: outcome.proven }) : memory;
  }

  /** A method that looks for no missing rows cannot tell a cut extract from a whole one, and must not learn from it. */
  get #isTurnedOff(): boolean {
    return this.settings.fullRefresh === false || !deletesMissingRows(this.settings);
  }

  get #isWholeWhereverItEnds(): boolean {
    return wasItWhole({ ...this.#signsOfWhole(), endsWithPosition: true }) === 'whole';
  }

  get #unclaimedHash(): string | undefined {
    const { states, stream } = this.watch;
    const entries = this.settings.loadMethod === 'overwrite' ? states.latest?.unclaimedPosition(stream, states) : [];
    return entries?.length ? keyedHash(this.#before, JSON.stringify(entries)) : undefined;
  }

  get #isSnapshot(): boolean {
    return this.#signsOfWhole().activation === 'opens-and-closes' && !this.declared.incremental;
  }

  /** With no key, the count of records stands in for it. */
  get #lastKey(): number {
    return this.keys.lastKeys.at(-1) ?? this.watch.records;
  }

  /**
   * A run that stops at a round count may have died at its first checkpoint, and the next may die there too. So it has
   * not shown what comes at that count. A first load is doubted less, or a table of constant size would always be held.
   */
  get #recordsPassed(): number {
    const { records } = this.watch;
    return isRound(records, this.start.empty ? 100 : 10) ? records - 1 : records;
  }

  #signsOfWhole(): SignsOfWhole {
    const { watch, keys, settings, declared } = this;
    const before = this.#before;
    const closed = this.isClosed;
    const counts = settings.activateVersion && (closed || watch.recordsCarryNamedVersion);
    const version = watch.recordsCarryNamedVersion ? watch.recordVersion : (watch.activated ?? watch.recordVersion);
    const saysItIsWhole = settings.refreshScope.length > 0 || settings.ownFullRefresh;
    return {
      turnedOff: this.#isTurnedOff,
      asked: settings.fullRefresh === true,
      overwrites: settings.loadMethod === 'overwrite',
      position: this.position,
      endsWithPosition: positionIn([watch.lastBookmark], watch, before) !== 'none',
      resumed: before.unfinished.some(
        ({ activateVersion, firstKey }) =>
          [watch.activateVersion, watch.follows].includes(activateVersion) && !keys.carried(firstKey),
      ),
      logBased: declared.logBased,
      childOfIncremental: watch.states.opensWithPosition && !saysItIsWhole && this.isChild,
      hasBookmarkProperties: declared.incremental,
      sentRecords: watch.records > 0,
      closed,
      activation: !counts ? 'none' : closed && watch.openedItsVersion ? 'opens-and-closes' : 'counts',
      versionIsNew: !before.applied.some(({ activateVersion }) => activateVersion === version),
      echoesPosition: before.echoesPosition,
    };
  }

  #endsWithClosingState({ checkpointShapes }: RefreshMemory): boolean {
    const { watch } = this;
    const before = this.#before;
    const { states, records, lastBookmark } = watch;
    const last = states.latest;
    // An Airbyte source's STATE can overtake its records.
    if (!last || !watch.isFollowedByState || last.currentlySyncing !== undefined || last.isAirbyte) return false;
    if (!['none', 'named'].includes(positionIn([lastBookmark], watch, before))) return false;
    if (checkpointShapes.length > MAX_SHAPES) return false;
    if (checkpointShapes.includes(keyedHash(before, last.shapeFor(watch.stream, states)))) return false;
    if (!lastBookmark.exists && (before.endsWithBookmark || records === 0)) return false;
    return !isRound(records) || records <= before.mostRecords;
  }

  /** Undefined if this run shows neither. A wrong yes would later pass an incremental run for a whole one. */
  #echoesPosition(): boolean | undefined {
    const { states, stream, records } = this.watch;
    if (records === 0 || this.position !== 'named') return undefined;
    const opening = states.bookmarkIn(states.opening, stream);
    if (opening.isNamed && !opening.isBorrowed) return true;
    const [emitted] = this.watch.startBookmarks;
    return emitted!.isNamed ? undefined : false;
  }
}
