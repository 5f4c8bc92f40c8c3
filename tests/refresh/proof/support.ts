// Judges one stream's runs in memory, with the code that a load uses.
import { blankMemory } from '../../../src/bookkeeping/refresh-memory.js';
import { CopyBuffer } from '../../../src/postgres/copy/copy-buffer.js';
import { Extract } from '../../../src/refresh/proof/extract.js';
import { decide } from '../../../src/refresh/proof/outcome.js';
import { RunStates } from '../../../src/refresh/proof/run-states.js';
import { StreamWatch } from '../../../src/refresh/proof/stream-watch.js';
import { judge } from '../../../src/refresh/proof/verdict.js';
import { withHost } from '../../config/support.js';

export const SCHEMA = { schema: true };
export const state = (value) => ({ state: value });
export const at = (bookmark, rest) => state({ bookmarks: { plants: bookmark }, ...rest });
export const activate = (version) => ({ activate: version });
export const records = (ids, version) => ids.map((id) => ({ id, version }));
/** A record of some other stream. */
export const another = (stream) => ({ another: stream });

function keyFields(id) {
  const fields = new CopyBuffer();
  fields.int64Field(id);
  return fields;
}

export class Plants {
  memory = blankMemory();
  live = new Set();

  constructor(
    public settings = {},
    public declared = {},
  ) {}

  /** Gives `applied`, or the reason to skip or hold. */
  load(messages, { settings, given, tapSucceeded = false } = {}) {
    const states = new RunStates(given && JSON.stringify(given.state));
    const watch = new StreamWatch('plants', states);
    const extract = new Extract(
      watch,
      withHost({ ...this.settings, ...settings }).forStream('plants'),
      { logBased: false, incremental: false, ...this.declared },
      { memory: this.memory, empty: this.live.size === 0 },
      [{ valueType: 'bigint' }],
    );
    const missing = new Set(this.live);
    const liveBefore = this.live.size;
    for (const message of messages.flat()) {
      if ('state' in message) states.noteState(JSON.stringify(message.state));
      if (message.schema) watch.noteSchema();
      if (message.activate) watch.noteActivateVersion(String(message.activate));
      if (message.another) {
        states.streams.add(message.another);
        states.noteRecord();
      }
      if (!message.id) continue;
      watch.noteRecord(message.version?.toString());
      extract.keys.note(message.id, keyFields(message.id), 0);
      missing.delete(message.id);
      this.live.add(message.id);
    }

    const end = { interrupted: false, tapSucceeded, inputGoesOn: false };
    const verdict = judge(extract.evidence(end));
    const anyAboveLastKey = extract.keys.rise && [...missing].some((id) => extract.keys.isAboveLast(keyFields(id)));
    const loss = { missing: missing.size, lost: missing.size, anyAboveLastKey };
    const isWhole = verdict.kind === 'finished' || verdict.kind === 'doubted';
    const outcome = isWhole ? decide(verdict, loss, extract.guardTerms(liveBefore), tapSucceeded) : verdict;
    if (outcome.kind === 'applied') for (const id of missing) this.live.delete(id);
    extract.conclude(outcome, end, 1);
    this.memory = JSON.parse(JSON.stringify(extract.learnt()));
    return outcome.why ?? outcome.kind;
  }
}
