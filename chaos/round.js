import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { FAULTS } from './faults.js';
import { checkExit, checkStream } from './invariants.js';
import { Job } from './job.js';
import { leftovers, lingeringSessions, snapshot, storedRows } from './observe.js';
import { METHODS, TAPS, scenarioName, strikeTurn, tapDeath } from './plan.js';
import { startRelay } from './relay.js';
import { TODAY } from './source.js';

const DATABASE = 'under_test';
const MAX_DELAY_MILLIS = 8;

function assertSucceeded({ code, log }, what) {
  assert(code === 0, `${what} ended with ${code}: ${log}`);
}

/** Plays rounds one at a time. What rounds share is worked out once. */
export class Rounds {
  #templates = new Map();
  #references = new Map();

  constructor(lab) {
    this.lab = lab;
  }

  /** Throws if an invariant is broken. Otherwise says what happened. */
  async play(plan) {
    const { lab } = this;
    const { scenario, temporaryTables } = plan;
    const reference = await this.#reference(scenario);
    let attempt = { turns: reference.turns };
    // The number of turns varies a little, and a job that ended before its fault is no round.
    do attempt = await this.#disturb(plan, attempt.turns);
    while (!attempt.struck);

    const { outcomes, where } = attempt;
    const job = new Job(lab, scenario, DATABASE);
    try {
      assert.deepEqual(await lingeringSessions(lab), [], 'Sessions or locks were left behind');
      for (const outcome of outcomes) checkExit(outcome, FAULTS[plan.fault], scenario);
      const lostAtTheEnd = await this.#checkTables(scenario, outcomes);
      assert.deepEqual(await leftovers(lab, DATABASE, temporaryTables), [], 'Work tables or files were left behind');
      if (METHODS[scenario.method].load_method === 'scd2') await job.succeed(['verify']);

      await job.runHere(TODAY);
      const found = await snapshot(lab, DATABASE);
      // Rows that were deleted and came back have that in their history.
      const compared = ({ relations, tables }) => ({
        relations,
        tables: Object.entries(tables).filter(([name]) => !lostAtTheEnd || !name.endsWith('__history')),
      });
      assert.deepEqual(compared(found), compared(reference), 'The rerun did not give the tables of an undisturbed run');
      assert.deepEqual(await lab.query(DATABASE, 'TABLE _scd.holds'), [], 'A hold outlasted the rerun');
      return { where, codes: outcomes.map(({ code }) => code), lostAtTheEnd };
    } catch (error) {
      error.message += `\nThe fault came ${where}. The loader's log:\n${outcomes.map(({ log }) => log).join('')}`;
      throw error;
    }
  }

  async #disturb(plan, turns) {
    const { lab } = this;
    const { scenario, random } = plan;
    const fault = FAULTS[plan.fault];
    await this.#reset(scenario, plan.temporaryTables);
    if (fault.killsTap) {
      const tapDiesAt = tapDeath(plan, lab.extract(TODAY, TAPS[scenario.tap].closes));
      const outcome = await new Job(lab, scenario, DATABASE).run(TODAY, tapDiesAt);
      return { struck: true, where: `at byte ${tapDiesAt}`, outcomes: [{ ...outcome, tapDiesAt }] };
    }

    const chosen = strikeTurn(plan, turns);
    const startRival = () => new Job(lab, scenario, DATABASE).run(TODAY);
    const strike = () => fault.strike({ lab, job, relay, startRival });
    let striking;
    const relay = await startRelay(lab.server.port, (turn) => {
      if (turn === chosen)
        striking =
          random('wait') < 0.5 ? Promise.resolve(strike()) : sleep(random('delay') * MAX_DELAY_MILLIS).then(strike);
    });
    const job = new Job(lab, scenario, DATABASE, relay.port);
    try {
      const outcomes = [await job.run(TODAY), await striking].filter(Boolean);
      if (!striking) assertSucceeded(outcomes[0], 'A run with no fault');
      return { struck: striking !== undefined, turns: relay.turns, where: `at turn ${chosen} of ${turns}`, outcomes };
    } finally {
      relay.cut();
      await relay.close();
    }
  }

  async #checkTables(scenario, outcomes) {
    const { lab } = this;
    const stored = await storedRows(lab, DATABASE);
    const before = lab.extract(TODAY - 1).streams;
    const finalizeRan = outcomes.some((outcome) => outcome.finalizeRan);
    // Of two overlapping jobs, one may finalize the other's run before that holds anything.
    const claimsSuccess = ({ code, tapDiesAt }) => code === 0 && !tapDiesAt && !(finalizeRan && outcomes.length > 1);
    const lost = lab.extract(TODAY, TAPS[scenario.tap].closes).streams.flatMap((stream, index) => {
      const table = { stream, index, stored: stored[index], yesterday: scenario.firstLoad ? [] : before[index].rows };
      return outcomes.map((outcome) =>
        checkStream(scenario, table, { ...outcome, finalizeRan, complete: claimsSuccess(outcome) }),
      );
    });
    return lost.some((rows) => rows > 0);
  }

  /** An undisturbed run, which is itself checked against the source. */
  async #reference(scenario) {
    const { lab } = this;
    const name = scenarioName(scenario);
    if (!this.#references.has(name)) {
      await this.#reset(scenario, true);
      const relay = await startRelay(lab.server.port);
      const outcome = await new Job(lab, scenario, DATABASE, relay.port).run(TODAY).finally(relay.close);
      assertSucceeded(outcome, 'The undisturbed run');
      assert(outcome.states.length > 0, 'The undisturbed run printed no STATE');
      await this.#checkTables(scenario, [outcome]);
      this.#references.set(name, { turns: relay.turns, ...(await snapshot(lab, DATABASE)) });
    }
    return this.#references.get(name);
  }

  async #reset({ method, firstLoad }, temporaryTables) {
    await this.lab.createDatabase(DATABASE, firstLoad ? undefined : await this.#template(method), temporaryTables);
    if (!firstLoad) await this.lab.setFingerprints(DATABASE, 'UNLOGGED');
  }

  /** A database in which the days before today are loaded. */
  async #template(method) {
    const { lab } = this;
    if (!this.#templates.has(method)) {
      const name = `earlier_${this.#templates.size}`;
      await lab.createDatabase(name);
      const job = new Job(lab, { method, tap: 'closing version' }, name);
      for (let day = 0; day < TODAY; day++) await job.runHere(day);
      await lab.setFingerprints(name, 'LOGGED');
      this.#templates.set(method, name);
    }
    return this.#templates.get(method);
  }
}
